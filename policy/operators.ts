import { type HostPattern, listsAddress, parseAddress, parseHostPattern } from "./host-list.ts";
import { isNumber, isScalar, type JsonType, type Scalar, scalarType } from "./json-value.ts";
import { MAX_LIST_VALUES } from "./limits.ts";
import { compilePattern, type Pattern } from "./pattern.ts";
import { asFolder } from "./posix-path.ts";

/** `undefined` is undetermined: the field is missing or of the wrong type. It never grants. */
export type Truth = boolean | undefined;

export interface Operator<Operand = unknown> {
  /** Completes "the role needs it to …", before the value. */
  readonly needs: string;
  /** Completes "the value must be …". */
  readonly takes: string;
  /** Prepares a condition's value, or gives `undefined` for one that the operator cannot take. */
  operand(value: unknown): Operand | undefined;
  /** Says more about a value that was not taken. */
  fault?(value: unknown): string | undefined;
  holds(found: unknown, operand: Operand): Truth;
  /** The types of field for which it can hold. */
  fieldTypes(operand: Operand): readonly JsonType[];
  /** The most text that it will read in one decision. Past that, the condition is undetermined. */
  maxCharacters?(operand: Operand): number;
}

const EVERY_TYPE = ["string", "number", "boolean", "null", "array", "object"] as const;

function isList(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.length > 0 && value.length <= MAX_LIST_VALUES;
}

function equality(needs: string, equal: boolean): Operator<Scalar> {
  return {
    needs,
    takes: equal ? "a string, a number, a boolean or null" : "a string, a number or a boolean",
    // Nothing of null's type differs from null, so `ne null` could never hold.
    operand: (value) => (isScalar(value) && (equal || value !== null) ? value : undefined),
    fault: (value) => (Array.isArray(value) ? `for a list, use ${equal ? "in" : "not_in"}` : undefined),
    holds: (found, value) =>
      typeof found === typeof value && isScalar(found) ? (found === value) === equal : undefined,
    fieldTypes: (value) => [scalarType(value)],
  };
}

function membership(needs: string, listed: boolean): Operator<{ values: Set<Scalar>; types: JsonType[] }> {
  return {
    needs,
    takes: `a list of 1 to ${MAX_LIST_VALUES} strings, numbers, booleans or nulls`,
    operand(value) {
      if (!isList(value) || !value.every(isScalar)) return undefined;
      return { values: new Set(value), types: [...new Set(value.map(scalarType))] };
    },
    holds(found, { values, types }) {
      return isScalar(found) && types.includes(scalarType(found)) ? values.has(found) === listed : undefined;
    },
    fieldTypes: ({ types }) => types,
  };
}

function comparison(needs: string, compare: (found: number, bound: number) => boolean): Operator<number> {
  return {
    needs,
    takes: "a finite number, without quotes",
    operand: (value) => (isNumber(value) ? value : undefined),
    holds: (found, bound) => (isNumber(found) ? compare(found, bound) : undefined),
    fieldTypes: () => ["number"],
  };
}

function substring(needs: string, has: (found: string, part: string) => boolean): Operator<string> {
  return {
    needs,
    takes: "a string that is not empty",
    // Every string holds the empty one, so a blank attribute would otherwise grant everything.
    operand: (value) => (typeof value === "string" && value !== "" ? value : undefined),
    holds: (found, part) => (typeof found === "string" ? has(found, part) : undefined),
    fieldTypes: () => ["string"],
  };
}

const matches: Operator<Pattern> = {
  needs: "match the pattern",
  takes: "a regular expression in RE2 syntax, which has no lookaround or backreferences",
  operand(value) {
    const pattern = compilePattern(value);
    return "problem" in pattern ? undefined : pattern;
  },
  fault(value) {
    const pattern = compilePattern(value);
    return "problem" in pattern ? pattern.problem : undefined;
  },
  holds: (found, pattern) => (typeof found === "string" ? pattern.matches(found) : undefined),
  fieldTypes: () => ["string"],
  maxCharacters: (pattern) => pattern.maxCharacters,
};

const under: Operator<string> = {
  needs: "be an absolute path under",
  takes: 'an absolute POSIX path, such as "/data"',
  operand: asFolder,
  holds: (found, folder) => asFolder(found)?.startsWith(folder),
  fieldTypes: () => ["string"],
};

const host: Operator<HostPattern[]> = {
  needs: "be an http(s) URL on",
  takes:
    'a host or a list of hosts, such as "example.com", "*.example.com" or "example.com:8443", with no scheme or path',
  operand(value) {
    const patterns = (isList(value) ? value : [value]).map(parseHostPattern);
    return patterns.every((pattern) => pattern !== undefined) ? patterns : undefined;
  },
  holds(found, patterns) {
    const address = typeof found === "string" ? parseAddress(found) : undefined;
    return address && patterns.some((pattern) => listsAddress(pattern, address));
  },
  fieldTypes: () => ["string"],
};

const exists: Operator<boolean> = {
  needs: "have exists equal",
  takes: "true or false",
  operand: (value) => (typeof value === "boolean" ? value : undefined),
  holds: (found, present) => (found !== undefined) === present,
  fieldTypes: () => EVERY_TYPE,
};

export const OPERATORS = {
  eq: equality("equal", true),
  ne: equality("differ from", false),
  in: membership("be one of", true),
  not_in: membership("be none of", false),
  lt: comparison("be less than", (found, bound) => found < bound),
  lte: comparison("be at most", (found, bound) => found <= bound),
  gt: comparison("be more than", (found, bound) => found > bound),
  gte: comparison("be at least", (found, bound) => found >= bound),
  starts_with: substring("start with", (found, part) => found.startsWith(part)),
  ends_with: substring("end with", (found, part) => found.endsWith(part)),
  contains: substring("contain", (found, part) => found.includes(part)),
  matches,
  under,
  host,
  exists,
};

export type OperatorName = keyof typeof OPERATORS;
export const OPERATOR_NAMES = Object.keys(OPERATORS) as OperatorName[];

export function isOperatorName(name: unknown): name is OperatorName {
  return typeof name === "string" && Object.hasOwn(OPERATORS, name);
}
