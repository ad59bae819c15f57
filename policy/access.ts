import { type AgentContext, evaluate } from "./conditions.ts";
import { explainFailure, type FailedCondition } from "./explain-failure.ts";
import { isRecord } from "./json-value.ts";
import { describeProblems } from "./problem.ts";
import { checkRules, type ParsedEntry, type ParsedRules, parseRules } from "./rules.ts";
import type { Condition, RoleRules } from "./schemas.ts";
import { enclosingSelectors, parseSelector } from "./selector.ts";

export type Role = { id?: string; name: string; version?: number } & RoleRules;

/** Plain JSON, and the same for the same roles and call. */
export interface Decision {
  allowed: boolean;
  /** One sentence, for the model and for people alike. */
  reason: string;
  /** The role that decided, and the place in its `allow` or `deny` list, from 0. */
  role?: string;
  entry?: number;
  failed?: FailedCondition[];
}

export interface Grant {
  role: string;
  roleId?: string;
  entry: number;
  selector: string;
  where?: Condition[];
}

export interface Reach {
  access: "allowed" | "conditional" | "denied" | "none";
  /** The allow entries that match the tool or, when it is denied, the deny entries. */
  grants: Grant[];
}

export interface Access {
  allows(this: void, tool: string, input: unknown, context?: AgentContext): boolean;
  explain(this: void, tool: string, input: unknown, context?: AgentContext): Decision;
  reach(this: void, tool: string): Reach;
}

interface Rule extends ParsedEntry {
  readonly role: string;
  readonly roleId: string | undefined;
}

/** One tool's line of the table. */
interface Row {
  readonly access: Reach["access"];
  readonly rules: readonly Rule[];
}

const NO_ACCESS: Row = { access: "none", rules: [] };
/** Wildcards match without end and a model can name any tool, so the table must not grow with what it is asked. */
const MAX_ROWS = 16_384;
const MAX_FAILURES = 16;
const MAX_CLAUSES = 3;

/** Throws on an invalid role: skipping a rule that cannot be read could only widen access or hide a mistake. */
export function compileAccess(roles: readonly Role[]): Access {
  const rowOf = createTable(roles);
  return {
    allows(tool, input, context) {
      const { access, rules } = rowOf(tool);
      return access === "conditional" ? firstHolding(rules, input, context) !== undefined : access === "allowed";
    },
    explain: (tool, input, context) => explain(rowOf(tool), input, context),
    reach(tool) {
      const { access, rules } = rowOf(tool);
      return { access, grants: rules.map(toGrant) };
    },
  };
}

export function parseRole(role: Role, position: number): ParsedRules {
  if (!isRecord(role) || typeof role.name !== "string") {
    throw new TypeError(`roles[${position}] must be an object with a name and an allow list`);
  }
  const problems = checkRules(role);
  if (problems.length > 0) throw new TypeError(`Invalid role ${role.name}: ${describeProblems(problems)}`);
  return parseRules(role);
}

function createTable(roles: readonly Role[]): (tool: string) => Row {
  if (!Array.isArray(roles)) throw new TypeError("compileAccess takes a list of roles");
  const allows = new Map<string, Rule[]>();
  const denies = new Map<string, Rule[]>();
  for (const [position, role] of roles.entries()) {
    const { allow, deny } = parseRole(role, position);
    for (const entry of allow) fileRule(allows, entry, role);
    for (const entry of deny) fileRule(denies, entry, role);
  }

  const rows = new Map<string, Row>();
  function addRow(tool: string): Row {
    const id = typeof tool === "string" ? parseSelector(tool) : undefined;
    if (id?.name === undefined) return NO_ACCESS;
    const selectors = enclosingSelectors(id);
    const matching = (rules: Map<string, Rule[]>) => selectors.flatMap((selector) => rules.get(selector) ?? []);
    const row = toRow(matching(allows), matching(denies));
    if (rows.size >= MAX_ROWS) rows.clear();
    rows.set(tool, row);
    return row;
  }
  return (tool) => rows.get(tool) ?? addRow(tool);
}

function fileRule(bySelector: Map<string, Rule[]>, { index, selector, conditions }: ParsedEntry, role: Role): void {
  const rule = { index, selector, conditions, role: role.name, roleId: role.id };
  bySelector.set(selector.text, [...(bySelector.get(selector.text) ?? []), rule]);
}

function toRow(allows: Rule[], denies: Rule[]): Row {
  if (denies.length > 0) return { access: "denied", rules: denies };
  if (allows.length === 0) return NO_ACCESS;
  const outright = allows.filter((rule) => rule.conditions.length === 0);
  if (outright.length === 0) return { access: "conditional", rules: allows };
  return { access: "allowed", rules: [...outright, ...allows.filter((rule) => rule.conditions.length > 0)] };
}

/** Plain loops, because a callback here would be an allocation in every decision. */
function firstHolding(rules: readonly Rule[], input: unknown, context: AgentContext | undefined): Rule | undefined {
  nextRule: for (const rule of rules) {
    for (const condition of rule.conditions) {
      if (evaluate(condition, input, context) !== true) continue nextRule;
    }
    return rule;
  }
  return undefined;
}

function explain({ access, rules }: Row, input: unknown, context: AgentContext | undefined): Decision {
  if (access === "none") return { allowed: false, reason: "no role allows this tool" };
  const rule = firstHolding(rules, input, context);
  if (!rule) return explainRefusal(rules, input, context);
  const allowed = access !== "denied";
  const reason = `role ${rule.role} ${allowed ? "allows" : "denies"} ${rule.selector.text}`;
  return { allowed, reason, role: rule.role, entry: rule.index };
}

function explainRefusal(rules: readonly Rule[], input: unknown, context: AgentContext | undefined): Decision {
  const failures = [];
  for (const { role, index, conditions } of rules) {
    for (const condition of conditions) {
      if (failures.length === MAX_FAILURES || evaluate(condition, input, context) === true) continue;
      failures.push(explainFailure({ role, entry: index }, condition, input, context));
    }
  }
  const clauses = [...new Set(failures.map(({ clause }) => clause))];
  const reason = clauses.slice(0, MAX_CLAUSES).join("; ") + (clauses.length > MAX_CLAUSES ? "; and more" : "");
  return { allowed: false, reason, failed: failures.map(({ failure }) => failure) };
}

function toGrant({ role, roleId, index, selector, conditions }: Rule): Grant {
  return {
    role,
    ...(roleId !== undefined && { roleId }),
    entry: index,
    selector: selector.text,
    ...(conditions.length > 0 && { where: conditions.map(({ condition }) => structuredClone(condition)) }),
  };
}
