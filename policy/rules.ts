import { checkConditions } from "./check-conditions.ts";
import { type ParsedCondition, parseCondition } from "./conditions.ts";
import { isRecord, show } from "./json-value.ts";
import { MAX_ENTRIES } from "./limits.ts";
import { type Problem, unknownFields } from "./problem.ts";
import type { RoleEntry, RoleRules } from "./schemas.ts";
import { parseSelector, type Selector } from "./selector.ts";

export interface ParsedEntry {
  /** Its place in `allow` or `deny`, from 0. */
  readonly index: number;
  readonly selector: Selector;
  /** Empty when the entry is outright. */
  readonly conditions: readonly ParsedCondition[];
}

export interface ParsedRules {
  readonly allow: readonly ParsedEntry[];
  readonly deny: readonly ParsedEntry[];
}

const ENOUGH_PROBLEMS = 16;

/** For rules that have passed `checkRules`. The result shares nothing with them, so a later edit cannot reach it. */
export function parseRules({ allow, deny = [] }: RoleRules): ParsedRules {
  return { allow: allow.map(parseEntry), deny: deny.map(parseEntry) };
}

function parseEntry(entry: RoleEntry, index: number): ParsedEntry {
  const { tool, where } = typeof entry === "string" ? { tool: entry, where: undefined } : entry;
  const selector = parseSelector(tool);
  if (!selector) throw new TypeError(`The selector ${tool} was not checked before use`);
  return { index, selector, conditions: where ? structuredClone(where).map(parseCondition) : [] };
}

/** The refusals that need no catalog. It trusts nothing about the shape that it is given. */
export function checkRules(rules: { allow?: unknown; deny?: unknown }): Problem[] {
  return [
    ...misplacedRules(rules),
    ...checkEntries(rules.allow, "allow"),
    ...(rules.deny === undefined ? [] : checkEntries(rules.deny, "deny")),
  ];
}

/** A stored role has other fields, such as its dates. One that looks like rules is a slip that would fail open. */
function misplacedRules(rules: object): Problem[] {
  return Object.entries(rules)
    .filter(([field]) => !["name", "allow", "deny", "warnings"].includes(field))
    .filter(([field, value]) => field === "where" || looksLikeRules(value))
    .map(([field]) => ({ path: field, message: "is not a field of a role; put rules in allow or deny" }));
}

function looksLikeRules(value: unknown): boolean {
  if (typeof value === "string") return parseSelector(value) !== undefined;
  return Array.isArray(value) || (isRecord(value) && "tool" in value);
}

function checkEntries(entries: unknown, list: "allow" | "deny"): Problem[] {
  if (!Array.isArray(entries)) return [{ path: list, message: `is ${show(entries)}; give a list, even an empty one` }];
  if (entries.length > MAX_ENTRIES) {
    const message = `has ${entries.length} entries, and the limit is ${MAX_ENTRIES}; use a wildcard or a second role`;
    return [{ path: list, message }];
  }
  const problems: Problem[] = [];
  // Bad patterns are slow to find out, so a role that is full of them is not read to the end.
  for (let index = 0; index < entries.length && problems.length < ENOUGH_PROBLEMS; index++) {
    problems.push(...checkEntry(entries[index], list, `${list}[${index}]`));
  }
  return problems;
}

function checkEntry(entry: unknown, list: "allow" | "deny", at: string): Problem[] {
  if (!isRecord(entry)) return checkSelector(entry, list, at);
  const problems = [...unknownFields(entry, ["tool", "where"], at), ...checkSelector(entry.tool, list, `${at}.tool`)];
  if (entry.where === undefined) return problems;
  if (list === "allow") return [...problems, ...checkConditions(entry.where, `${at}.where`)];
  const message = "a deny cannot have conditions; put the opposite ones on the allow entry, or use a block hook";
  return [...problems, { path: `${at}.where`, message }];
}

function checkSelector(text: unknown, list: "allow" | "deny", path: string): Problem[] {
  const selector = typeof text === "string" ? parseSelector(text) : undefined;
  if (!selector) return [{ path, message: `${show(text)} is not a selector; ${selectorRemedy(text)}` }];
  if (list === "allow" || selector.scope === "builtin") return [];
  const remedy = selector.scope ? "" : "to deny every built-in, write tool:builtin:*; ";
  const message =
    `a deny works on built-in tools only, and ${selector.text} reaches toolsets; ${remedy}` +
    "to withhold a toolset's tools, allow only those you want, or use the toolset's exclude or a block hook";
  return [{ path, message }];
}

function selectorRemedy(text: unknown): string {
  const bare = typeof text === "string" ? text.trim().replace(/^tool:/, "") : "";
  const guesses = [`tool:${bare}`, `tool:builtin:${bare}`, `tool:workspace:${bare}`].filter(parseSelector);
  if (guesses.length > 0) return `did you mean ${guesses.join(" or ")}?`;
  return "write tool:SCOPE:NAMESPACE.NAME, tool:SCOPE:NAMESPACE.*, tool:SCOPE:* or tool:*, where SCOPE is builtin or workspace and NAMESPACE is lower case";
}
