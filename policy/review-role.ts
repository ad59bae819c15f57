import type { ParsedCondition } from "./conditions.ts";
import { findContradiction, impliesAll } from "./implication.ts";
import { describeField } from "./input-schema.ts";
import { show } from "./json-value.ts";
import { didYouMean, type Problem } from "./problem.ts";
import type { ParsedEntry, ParsedRules } from "./rules.ts";
import { matchesSelector, parseSelector, type Selector, toolId } from "./selector.ts";

/** The built-ins and the workspace's tools by id, each with the JSON Schema of its input. */
export type Catalog = ReadonlyMap<string, { input: Record<string, unknown> }>;

export interface Remark extends Problem {
  code: "unknown-builtin" | "unknown-tool" | "unknown-path" | "wrong-type" | "never-holds" | "idle-condition";
}

/** What is amiss in a well-formed role, seen alone and against the tools that exist. */
export function reviewRole({ allow, deny }: ParsedRules, catalog: Catalog): Remark[] {
  return [
    ...allow.flatMap((entry) => {
      const at = `allow[${entry.index}]`;
      const schemas = entry.conditions.length > 0 ? inputSchemas(entry.selector, catalog) : [];
      return [
        ...reviewSelector(entry.selector, catalog, at),
        ...entry.conditions.flatMap((parsed, index) => reviewField(parsed, schemas, `${at}.where[${index}]`)),
        ...reviewConditions(entry, allow, `${at}.where`),
      ];
    }),
    ...deny.flatMap(({ selector, index }) => reviewSelector(selector, catalog, `deny[${index}]`)),
  ];
}

export function inputSchemas(selector: Selector, catalog: Catalog): Record<string, unknown>[] {
  const schemas = [];
  for (const [id, { input }] of catalog) if (matchesSelector(selector, id)) schemas.push(input);
  return schemas;
}

function reviewSelector(selector: Selector, catalog: Catalog, path: string): Remark[] {
  const { text, scope, namespace, name } = selector;
  if (namespace === undefined || catalog.has(text) || inputSchemas(selector, catalog).length > 0) return [];
  const candidates = new Set(name === undefined ? [...catalog.keys()].map(namespaceWildcard) : catalog.keys());
  const inOtherScope = toolId(scope === "builtin" ? "workspace" : "builtin", namespace, name ?? "*");
  const nearest = didYouMean(candidates.has(inOtherScope) ? inOtherScope : text, candidates);
  if (scope === "builtin") {
    const message = `${text} matches no built-in tool${nearest}; correct it, or remove the entry`;
    return [{ code: "unknown-builtin", path, message }];
  }
  const message = `${text} matches no tool in this workspace${nearest}; it grants nothing until one is registered`;
  return [{ code: "unknown-tool", path, message }];
}

function namespaceWildcard(id: string): string {
  const { scope, namespace } = parseSelector(id) ?? {};
  return scope && namespace ? toolId(scope, namespace, "*") : id;
}

/** Under a wildcard, a condition is in order if it suits any one of the tools. */
function reviewField(parsed: ParsedCondition, schemas: Record<string, unknown>[], at: string): Remark[] {
  const { path, operator, operand, condition } = parsed;
  if (path.root !== "input" || schemas.length === 0) return [];
  const described = schemas.map((schema) => describeField(schema, path.steps));
  const fields = described.filter((field) => field.present);
  const absent = described.find((field) => !field.present);
  if (absent && fields.length === 0) {
    const nearest = typeof absent.step === "string" ? didYouMean(absent.step, absent.siblings) : "";
    const message = `the tool's input has no ${path.text}${nearest}; check the path`;
    return [{ code: "unknown-path", path: `${at}.path`, message }];
  }
  if (parsed.source || condition.op === "exists") return [];
  const needed: readonly string[] = operator.fieldTypes(operand);
  if (fields.every(({ types }) => types?.every((type) => !needed.includes(type)))) {
    const actual = [...new Set(fields.flatMap(({ types }) => types))];
    const remedy = actual.includes("array") ? `; write ${path.text}[*] to test each item` : "";
    const message = `${path.text} is of type ${actual.join(" or ")}, but this needs a ${needed.join(" or ")}${remedy}`;
    return [{ code: "wrong-type", path: at, message }];
  }
  if (fields.every(({ values }) => values?.every((value) => operator.holds(value, operand) !== true))) {
    const message = `the tool takes only ${show(fields.flatMap(({ values }) => values))} for ${path.text}, and none passes`;
    return [{ code: "never-holds", path: at, message }];
  }
  return [];
}

function reviewConditions(entry: ParsedEntry, allow: readonly ParsedEntry[], path: string): Remark[] {
  if (entry.conditions.length === 0) return [];
  const contradiction = findContradiction(entry.conditions);
  if (contradiction) {
    const message = `the conditions on ${contradiction.text} cannot all hold; for either-or, write separate entries`;
    return [{ code: "never-holds", path, message }];
  }
  // Of two entries that say the same, only the later one is idle.
  const wider = allow.find((other) => covers(other, entry) && (other.index < entry.index || !covers(entry, other)));
  if (!wider) return [];
  const message = `restricts nothing, because allow[${wider.index}] already allows these calls; narrow or remove one`;
  return [{ code: "idle-condition", path, message }];
}

function covers(outer: ParsedEntry, inner: ParsedEntry): boolean {
  return matchesSelector(outer.selector, inner.selector.text) && impliesAll(inner.conditions, outer.conditions);
}
