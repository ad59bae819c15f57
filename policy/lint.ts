import type { Role } from "./access.ts";
import type { ParsedCondition } from "./conditions.ts";
import { impliesAll, isLowerBound, isUpperBound } from "./implication.ts";
import { describeField } from "./input-schema.ts";
import { didYouMean } from "./problem.ts";
import { type Catalog, inputSchemas, type Remark, reviewRole } from "./review-role.ts";
import { checkRules, type ParsedEntry, type ParsedRules, parseRules } from "./rules.ts";
import { matchesSelector, overlap } from "./selector.ts";
import { TRIGGERS } from "./snapshot.ts";

type Code = Remark["code"] | "invalid" | "unknown-role" | "no-floor" | "idle-allow" | "unused-role";

export interface Finding {
  code: Code;
  /** An error is a rule that cannot act, and a warning one that probably does not act as it was meant to. */
  severity: "error" | "warning" | "info";
  role?: string;
  profile?: string;
  path?: string;
  message: string;
}

interface Policy {
  roles: readonly Role[];
  /** A role's name is accepted in place of its id. */
  profiles: readonly { name: string; roleIds: readonly string[] }[];
  catalog: Catalog;
}

type NamedRules = ParsedRules & { name: string };
type Note = Omit<Finding, "severity">;

const SEVERITIES: Record<Code, Finding["severity"]> = {
  invalid: "error",
  "unknown-builtin": "error",
  "unknown-role": "error",
  "wrong-type": "error",
  "never-holds": "error",
  "unknown-tool": "warning",
  "unknown-path": "warning",
  "idle-condition": "warning",
  "no-floor": "warning",
  "idle-allow": "info",
  "unused-role": "info",
};

export function lintPolicy({ roles, profiles, catalog }: Policy): Finding[] {
  const notes: Note[] = [];
  const valid = new Map<Role, NamedRules>();
  for (const role of roles) {
    const problems = checkRules(role);
    notes.push(...problems.map((problem): Note => ({ code: "invalid", role: role.name, ...problem })));
    if (problems.length > 0) continue;
    const rules = { ...parseRules(role), name: role.name };
    valid.set(role, rules);
    notes.push(...lintRole(rules, catalog));
  }

  const unused = new Set(roles);
  const names = roles.map(({ name }) => name);
  for (const { name: profile, roleIds } of profiles) {
    const selected = new Set<NamedRules>();
    for (const reference of roleIds) {
      const role = roles.find(({ id }) => id === reference) ?? roles.find(({ name }) => name === reference);
      const rules = role && valid.get(role);
      if (rules) selected.add(rules);
      if (role) unused.delete(role);
      else
        notes.push({
          code: "unknown-role",
          profile,
          message: `there is no role ${reference}${didYouMean(reference, names)}`,
        });
    }
    notes.push(...lintProfile(profile, [...selected]));
  }
  for (const { name } of unused) notes.push({ code: "unused-role", role: name, message: "no profile has this role" });
  return notes.map((note) => ({ ...note, severity: SEVERITIES[note.code] }));
}

function lintRole(rules: NamedRules, catalog: Catalog): Note[] {
  const notes: Note[] = reviewRole(rules, catalog);
  for (const entry of rules.allow) {
    for (const [index, parsed] of entry.conditions.entries()) {
      const path = `allow[${entry.index}].where[${index}]`;
      if (lacksFloor(parsed, entry, catalog)) {
        const message = `${parsed.path.text} has a cap but no floor, so any negative number passes; add gte or gt`;
        notes.push({ code: "no-floor", path, message });
      }
      if (fitsNoTrigger(parsed)) {
        notes.push({ code: "never-holds", path, message: `no trigger passes; they are ${TRIGGERS.join(", ")}` });
      }
    }
  }
  return notes.map((note) => ({ ...note, role: rules.name }));
}

function lacksFloor(cap: ParsedCondition, { selector, conditions }: ParsedEntry, catalog: Catalog): boolean {
  if (!isUpperBound(cap) || cap.path.root !== "input") return false;
  const onField = conditions.filter(({ path }) => path.text === cap.path.text);
  if (onField.some((parsed) => isLowerBound(parsed) || ["eq", "in"].includes(parsed.condition.op))) return false;
  const fields = inputSchemas(selector, catalog).map((schema) => describeField(schema, cap.path.steps));
  return fields.length === 0 || fields.some((field) => field.present && !field.hasMinimum);
}

function fitsNoTrigger({ path, source, operator, operand }: ParsedCondition): boolean {
  return path.text === "turn.trigger" && !source && !TRIGGERS.some((trigger) => operator.holds(trigger, operand));
}

function lintProfile(profile: string, roles: readonly NamedRules[]): Note[] {
  return roles.flatMap((role) =>
    role.allow.flatMap((entry) => {
      const others = roles.filter((other) => other !== role);
      const note = findDeny(entry, roles) ?? findWiderAllow(entry, others);
      return note ? { ...note, role: role.name, profile } : [];
    }),
  );
}

function findDeny({ selector, index }: ParsedEntry, roles: readonly NamedRules[]): Note | undefined {
  const denier = roles.find(({ deny }) => deny.some((entry) => matchesSelector(entry.selector, selector.text)));
  if (!denier) return undefined;
  const message = `grants nothing here, because role ${denier.name} denies ${selector.text}`;
  return { code: "idle-allow", path: `allow[${index}]`, message };
}

function findWiderAllow({ selector, conditions, index }: ParsedEntry, others: readonly NamedRules[]): Note | undefined {
  for (const { name, allow } of others) {
    for (const other of allow) {
      const shared = overlap(selector, other.selector);
      // Two roles that set the same limits keep them, so only a strictly wider entry counts.
      if (!shared || !impliesAll(conditions, other.conditions) || impliesAll(other.conditions, conditions)) continue;
      const message = `does not restrict ${shared.text} here, because allow[${other.index}] of role ${name} is wider`;
      return { code: "idle-condition", path: `allow[${index}].where`, message };
    }
  }
  return undefined;
}
