import { type AgentContext, parseCondition } from "./conditions.ts";
import { conclude, type FieldSummary, observe, startSummary } from "./field-summary.ts";
import { impliesAll } from "./implication.ts";
import { isRecord } from "./json-value.ts";
import { MAX_CONDITIONS, MAX_ENTRIES } from "./limits.ts";
import { EACH, formatPath, parsePath, type Step } from "./path.ts";
import type { Condition, RoleRules } from "./schemas.ts";
import { enclosingSelectors, parseSelector } from "./selector.ts";

export interface Suggester {
  /** A name that is no tool's id is passed over, since no role could allow it. */
  add(tool: string, input: unknown, context?: AgentContext): void;
  /** Allows every call that was added. */
  role(): RoleRules;
}

interface Usage {
  calls: number;
  fields: FieldSummary[];
}

/** Conditions by selector. */
type Entries = Map<string, Condition[]>;

const MAX_TOOLS = 1024;
const MAX_FIELDS = 64;
const MAX_DEPTH = 5;

/** Keeps a summary of each tool's inputs and never the calls, so its memory does not grow with their number. */
export function createSuggester(): Suggester {
  const usages = new Map<string, Usage>();
  const overflow = new Set<string>();
  return {
    add(tool, input, context) {
      let usage = usages.get(tool);
      if (!usage) {
        if (parseSelector(tool)?.name === undefined) return;
        if (usages.size === MAX_TOOLS) {
          overflow.add(widen(tool, overflow.size < MAX_TOOLS ? 1 : 2));
          return;
        }
        // A field that the first call lacks can have no condition, so later calls need not be searched.
        usage = { calls: 0, fields: discoverFields(input, [], []) };
        usages.set(tool, usage);
      }
      usage.calls++;
      usage.fields = usage.fields.filter((field) => observe(field, input, context?.thread?.subject));
    },
    role() {
      const entries: Entries = new Map([...usages].map(([tool, usage]) => [tool, conditionsFor(usage)]));
      for (const wildcard of overflow) mergeInto(wildcard, entries.set(wildcard, []));
      while (entries.size > MAX_ENTRIES) mergeInto(cheapestWildcard(entries), entries);
      const sorted = [...entries].sort(([left], [right]) => (left < right ? -1 : 1));
      return { allow: sorted.map(([tool, where]) => (where.length > 0 ? { tool, where } : tool)) };
    },
  };
}

function discoverFields(value: unknown, steps: Step[], fields: FieldSummary[]): FieldSummary[] {
  if (fields.length === MAX_FIELDS || steps.length > MAX_DEPTH) return fields;
  if (Array.isArray(value)) return discoverFields(value[0], [...steps, EACH], fields);
  if (isRecord(value)) {
    for (const [key, member] of Object.entries(value)) discoverFields(member, [...steps, key], fields);
    return fields;
  }
  const path = parsePath(formatPath("input", steps));
  if (path) fields.push(startSummary(path));
  return fields;
}

function conditionsFor({ fields, calls }: Usage): Condition[] {
  const conclusions = fields.flatMap((field) => conclude(field, calls) ?? []);
  conclusions.sort((left, right) => left.rank - right.rank);
  return conclusions.flatMap(({ where }) => where).slice(0, MAX_CONDITIONS);
}

/** The selector that is so many levels wider: from a tool to its namespace, then to its scope. */
function widen(text: string, levels: number): string {
  const selector = parseSelector(text);
  return (selector && enclosingSelectors(selector)[levels]) ?? text;
}

/** A namespace if that saves an entry: the smallest that saves enough, else the largest. Failing that, a scope. */
function cheapestWildcard(entries: Entries): string {
  const sizes = new Map<string, number>();
  for (const selector of entries.keys()) {
    const wildcard = widen(selector, selector.endsWith(".*") ? 0 : 1);
    sizes.set(wildcard, (sizes.get(wildcard) ?? 0) + 1);
  }
  const groups = [...sizes].filter(([wildcard, size]) => size > 1 && wildcard.endsWith(".*"));
  groups.sort(([, left], [, right]) => left - right);
  const group = groups.find(([, size]) => size > entries.size - MAX_ENTRIES) ?? groups.at(-1);
  if (group) return group[0];
  // The built-ins include the tools that write roles, so they are the last to be opened up.
  return membersOf("tool:workspace:*", entries).length > 1 ? "tool:workspace:*" : "tool:builtin:*";
}

function membersOf(wildcard: string, entries: Entries): [string, Condition[]][] {
  return [...entries].filter(([selector]) => selector.startsWith(wildcard.slice(0, -1)));
}

/** Replaces the entries under a wildcard with one, which keeps the conditions that all of them imply. */
function mergeInto(wildcard: string, entries: Entries): void {
  const members = membersOf(wildcard, entries);
  const parsed = members.map(([, where]) => where.map(parseCondition));
  const shared: (typeof parsed)[number] = [];
  for (const candidate of parsed.flat()) {
    if (shared.length === MAX_CONDITIONS || impliesAll(shared, [candidate])) continue;
    if (parsed.every((conditions) => impliesAll(conditions, [candidate]))) shared.push(candidate);
  }
  for (const [selector] of members) entries.delete(selector);
  entries.set(
    wildcard,
    shared.map(({ condition }) => condition),
  );
}
