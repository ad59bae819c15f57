/** Draws the narrowest role from the calls that an agent was allowed to make. */

import Type, { type Static } from "typebox";
import { toolboxOf } from "../../../actors/toolbox.ts";
import { type Access, compileAccess } from "../../../policy/access.ts";
import { diffAccess } from "../../../policy/access-diff.ts";
import { type AgentContext, parseCondition } from "../../../policy/conditions.ts";
import { impliesAll } from "../../../policy/implication.ts";
import { MAX_CONDITIONS, MAX_ENTRIES } from "../../../policy/limits.ts";
import { type Condition, type RoleEntry, RoleRules } from "../../../policy/schemas.ts";
import { selectorOf } from "../../../policy/selector.ts";
import { createSuggester, type Suggester } from "../../../policy/suggest.ts";
import { mayRead, type Policy } from "../../control/policies.ts";
import type { Reader } from "../../store/store.ts";
import { type CallFilter, searchCalls } from "../calls/search.ts";
import { createPacer } from "./pace.ts";
import { contextFor, createRecall } from "./recall.ts";

export const Suggestion = Type.Object({
  role: Type.Object({ name: Type.String(), allow: RoleRules.properties.allow }),
  calls: Type.Integer({ description: "How many it was drawn from" }),
  wider: Type.Array(Type.String(), {
    description: "Tools of which it may allow calls that the agent's roles now refuse",
  }),
});
export type Suggestion = Static<typeof Suggestion>;

function withConditions(entry: RoleEntry, kept: Condition[]): RoleEntry {
  const { tool, where: drawn = [] } = typeof entry === "string" ? { tool: entry } : entry;
  const parsed = drawn.map(parseCondition);
  const needed = kept.filter((condition) => !impliesAll(parsed, [parseCondition(condition)]));
  if (needed.length === 0) return entry;
  return { tool, where: needed.length + drawn.length > MAX_CONDITIONS ? kept : [...needed, ...drawn] };
}

/**
 * A few calls bear out no condition, and a role drawn from them alone would drop the limits that they were made under.
 * So calls are sorted by the grant that allows them today, and each grant's conditions are kept.
 */
function createKeepingSuggester(access: Access): Suggester {
  const overall = createSuggester();
  const byGrant = new Map<string, { kept: Condition[]; suggester: Suggester }>();
  return {
    add(tool: string, input: unknown, context?: AgentContext) {
      overall.add(tool, input, context);
      const { allowed, role, entry } = access.explain(tool, input, context);
      const key = allowed ? `${entry} ${role}` : "";
      let share = byGrant.get(key);
      if (share === undefined) {
        const grant = access
          .reach(tool)
          .grants.find((grant) => allowed && grant.role === role && grant.entry === entry);
        share = { kept: grant?.where ?? [], suggester: createSuggester() };
        byGrant.set(key, share);
      }
      share.suggester.add(tool, input, context);
    },
    role() {
      const allow = [...byGrant.values()].flatMap(({ kept, suggester }) =>
        suggester.role().allow.map((entry) => withConditions(entry, kept)),
      );
      allow.sort((left, right) => (selectorOf(left) < selectorOf(right) ? -1 : 1));
      return allow.length <= MAX_ENTRIES ? { allow } : overall.role();
    },
  };
}

export async function suggestRole(
  reader: Reader,
  policy: Policy,
  catalog: ReadonlyMap<string, unknown>,
  filter: Pick<CallFilter, "workspaceId" | "since" | "until">,
  signal?: AbortSignal,
): Promise<Suggestion> {
  const { agent, config } = policy;
  const { access } = toolboxOf(config);
  const recall = createRecall(reader, filter.workspaceId);
  const reads = { thread: true, turn: mayRead("turn", config.conditionalGrants) };
  const suggester = createKeepingSuggester(access);
  const pacer = createPacer();
  let count = 0;
  for await (const { calls } of searchCalls(reader, { ...filter, agentId: agent.id, verdicts: ["allow", "ask"] })) {
    if (signal?.aborted) break;
    for (const call of calls) {
      // No role may name a built-in that is not in the catalog, such as the finder, which needs none.
      if (call.refused || (call.tool.startsWith("tool:builtin:") && !catalog.has(call.tool))) continue;
      if (pacer.isDue()) await pacer.giveWay();
      const [input, circumstances] = [await recall.input(call), await recall.circumstances(call, reads)];
      if (input === undefined || circumstances === undefined) continue;
      suggester.add(call.tool, input, contextFor(policy, circumstances));
      count++;
    }
  }
  const role = { name: `${agent.name.slice(0, 118).toWellFormed()}-suggested`, allow: suggester.role().allow };
  const { gained, changed } = diffAccess(access, compileAccess([role]), catalog.keys());
  const wider = [...gained, ...changed.filter(({ direction }) => direction !== "narrower")].map(({ tool }) => tool);
  return { role, calls: count, wider };
}
