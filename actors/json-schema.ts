import { Ajv, type ErrorObject, type Options } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { RE2JS } from "re2js";
import { MAX_JSON_DEPTH } from "../policy/json-limits.ts";

export interface SchemaProblem {
  /** Such as `items[2].amount`; empty for the value itself. */
  path: string;
  message: string;
}

/** Fills in the schema's defaults, in place, and gives the first thing that is wrong. */
export type SchemaCheck = (value: unknown) => SchemaProblem | undefined;

/** Deep nesting would overflow the stack of whatever later walks the value, so it is refused on the way in. */
export function nestsTooDeeply(value: unknown, room = MAX_JSON_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((member) => nestsTooDeeply(member, room - 1));
}

/** A pattern that needs backtracking goes unchecked: no input may stall a thread, and policy never relies on it. */
function linearPattern(pattern: string) {
  const toString = () => pattern;
  try {
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    return { test: (text: string) => compiled.matcher(text).find(), toString };
  } catch {
    return { test: () => true, toString };
  }
}

const OPTIONS: Options = {
  strict: false,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  useDefaults: true,
  ownProperties: true,
  verbose: true,
  logger: false,
  code: { optimize: false, regExp: Object.assign(linearPattern, { code: "linearPattern" }) },
};

/** Throws when the schema itself is unusable. Nothing is coerced, unless the value is a query string. */
export function compileSchema(schema: object, source: "json" | "query" = "json"): SchemaCheck {
  const dialect = String(Reflect.get(schema, "$schema"));
  const Compiler = /draft-0[4-7]/.test(dialect) ? Ajv : Ajv2020;
  // An instance keeps all that it ever compiled, so each schema gets its own. An async check would always pass.
  const compiler = new Compiler({ ...OPTIONS, coerceTypes: source === "query" });
  const validate = compiler.removeKeyword("id").compile({ ...schema, $async: false });
  return (value) => (validate(value) ? undefined : describe(validate.errors ?? []));
}

export function problemText({ path, message }: SchemaProblem, whole: string): string {
  return `${path || whole} ${message}`;
}

/** Among the branches of a union, the one that got furthest is the one that was meant. */
function describe(errors: ErrorObject[]): SchemaProblem {
  const progress = (error: ErrorObject) =>
    error.instancePath.split("/").length * 2 + (["type", "anyOf", "oneOf"].includes(error.keyword) ? 0 : 1);
  const error = errors.reduce((best, other) => (progress(other) > progress(best) ? other : best));
  const steps = error.instancePath.split("/").slice(1);
  const at = (message: string, ...more: string[]) => ({ path: pathText([...steps, ...more]), message });
  switch (error.keyword) {
    case "required":
      return at("is required", error.params.missingProperty);
    case "additionalProperties": {
      const known = Object.keys(error.parentSchema?.properties ?? {}).join(", ");
      return at(`is not a known field${known && `; the fields are ${known}`}`, error.params.additionalProperty);
    }
    case "enum":
      return at(
        `must be one of ${error.params.allowedValues.map((value: unknown) => JSON.stringify(value)).join(", ")}`,
      );
    case "const":
      return at(`must be ${JSON.stringify(error.params.allowedValue)}`);
    case "type": {
      const wanted = errors.filter((other) => other.keyword === "type" && other.instancePath === error.instancePath);
      const types = new Set(wanted.flatMap((other) => other.params.type));
      return at(`must be of type ${[...types].join(" or ")}, not ${typeName(error.data)}`);
    }
    case "pattern":
      return at(error.parentSchema?.["x-rule"] ?? `must match ${error.params.pattern}`);
    case "maxItems":
      return at(`may hold at most ${error.params.limit} items`);
    default:
      return at(error.message ?? "is not valid");
  }
}

function pathText(steps: string[]): string {
  const text = steps.map((step) => (/^\d+$/.test(step) ? `[${step}]` : `.${step}`)).join("");
  return text.replace(/^\./, "").replaceAll("~1", "/").replaceAll("~0", "~");
}

function typeName(value: unknown): string {
  if (value === null || value === undefined) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}
