import { parseRole, type Role } from "./access.ts";
import { type Catalog, checkRole } from "./check-role.ts";
import { type AgentContext, evaluate, type ParsedCondition, parseCondition, readSource } from "./conditions.ts";
import { impliesAny } from "./implication.ts";
import { show } from "./json-value.ts";
import type { Problem } from "./problem.ts";
import { type ParsedEntry, type ParsedRules, parseRules } from "./rules.ts";
import type { RoleRules } from "./schemas.ts";
import { matchesSelector, overlap, type Selector } from "./selector.ts";

const NO_RULES: RoleRules = { allow: [] };
const MAX_SHOWN_ALTERNATIVES = 3;

/**
 * Refuses whatever part of a change could give anyone a call that the writer may not make. A new role has no
 * `before` and a deleted one no `after`. An `after` that could not be saved gets the problems of `checkRole`.
 */
export function checkDelegation(
  change: { before?: RoleRules | undefined; after?: RoleRules | undefined },
  writer: { roles: readonly Role[]; context: AgentContext },
  catalog: Catalog,
): Problem[] {
  const { problems } = checkRole(change.after ?? NO_RULES, catalog);
  if (problems.length > 0) return problems;
  const before = parseRules(change.before ?? NO_RULES);
  const after = parseRules(change.after ?? NO_RULES);
  const held = heldBy(writer.roles, writer.context);

  for (const { index, selector, conditions } of after.allow) {
    if (impliesAny(conditions, alternativesFor(selector, before.allow))) continue;
    const restrictions = conditions.filter(({ path, source }) => path.root === "input" && !source);
    const gap = findGap(selector, restrictions, held, after.deny);
    if (gap) problems.push({ path: `allow[${index}]`, message: `you cannot grant ${selector.text}: ${gap}` });
  }
  // Some other role may allow the tools outright, so lifting a deny is as much as granting them outright.
  for (const { index, selector } of before.deny) {
    const gap = findGap(selector, [], held, after.deny);
    const message = `removing the deny of ${selector.text} would grant it outright, so keep the deny: ${gap}`;
    if (gap) problems.push({ path: `deny[${index}]`, message });
  }
  return problems;
}

/** The writer's access as it can be passed on: with conditions on `input` alone, each with a fixed value. */
function heldBy(roles: readonly Role[], context: AgentContext): ParsedRules {
  const parsed = roles.map(parseRole);
  return {
    allow: parsed.flatMap(({ allow }) => allow).flatMap((entry) => fillIn(entry, context) ?? []),
    deny: parsed.flatMap(({ deny }) => deny),
  };
}

/** Gives nothing for an entry that this writer can never use, or can use only on some threads or turns. */
function fillIn(entry: ParsedEntry, context: AgentContext): ParsedEntry | undefined {
  const conditions: ParsedCondition[] = [];
  for (const parsed of entry.conditions) {
    const { path, source, condition } = parsed;
    if ([path.root, source?.root].some((root) => root === "thread" || root === "turn")) return undefined;
    if (path.root !== "input") {
      if (evaluate(parsed, undefined, context) !== true) return undefined;
      continue;
    }
    const filled = source
      ? parseCondition({ path: path.text, op: condition.op, value: readSource(source, context) })
      : parsed;
    if (filled.operand === undefined) return undefined;
    conditions.push(filled);
  }
  return { ...entry, conditions };
}

function alternativesFor(selector: Selector, entries: readonly ParsedEntry[]): (readonly ParsedCondition[])[] {
  return entries.filter((entry) => matchesSelector(entry.selector, selector.text)).map(({ conditions }) => conditions);
}

/** Says how a grant goes beyond what the writer holds, leaving aside what the written role itself denies. */
function findGap(
  selector: Selector,
  restrictions: readonly ParsedCondition[],
  held: ParsedRules,
  ownDenies: readonly ParsedEntry[],
): string | undefined {
  const staysDenied = ({ text }: Selector) => ownDenies.some((deny) => matchesSelector(deny.selector, text));
  if (staysDenied(selector)) return undefined;

  const denied = held.deny
    .flatMap((deny) => overlap(deny.selector, selector) ?? [])
    .filter((part) => !staysDenied(part));
  const deniedTexts = new Set(denied.map(({ text }) => text));
  if (deniedTexts.has(selector.text)) return "you are denied it yourself";

  const alternatives = alternativesFor(selector, held.allow);
  if (alternatives.length === 0) {
    return selector.name === undefined
      ? "you hold no wildcard as wide, and tools may be added under it; name the tools that you hold"
      : "you do not hold it, or hold it only for some threads, turns or identities";
  }
  if (!impliesAny(restrictions, alternatives)) {
    const shown = alternatives.slice(0, MAX_SHOWN_ALTERNATIVES).map(describeConditions).join(", or where ");
    return `you hold it only where ${shown}, and a grant needs conditions with fixed values that are at least as strict`;
  }
  return denied.length > 0 ? `you are denied ${[...deniedTexts].join(", ")}, which the role must deny too` : undefined;
}

function describeConditions(conditions: readonly ParsedCondition[]): string {
  return conditions.map(({ condition: { path, op, value } }) => `${path} ${op} ${show(value)}`).join(" and ");
}
