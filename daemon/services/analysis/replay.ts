/** Decides recorded calls again under two sets of policies, and spends nothing on those that cannot differ. */

import { isDeepStrictEqual } from "node:util";
import type { Verdict } from "../../../actors/events.ts";
import { firstFiring } from "../../../actors/hooks.ts";
import { callScope, guardsOf, judge, type Proposal, verdictOf } from "../../../actors/judge.ts";
import type { Evaluate } from "../../../actors/ports.ts";
import { type Toolbox, toolboxOf } from "../../../actors/toolbox.ts";
import type { FrozenConfig } from "../../../policy/frozen-config.ts";
import { matchesSelector, parseSelector } from "../../../policy/selector.ts";
import type { TurnContext } from "../../../policy/snapshot.ts";
import { callHooks, mayRead, type Policies, type Policy } from "../../control/policies.ts";
import type { IndexedCall } from "../../store/call-index.ts";
import { contextFor, type Reads, type Recall } from "./recall.ts";

export interface Flip {
  agent: string;
  from: Verdict;
  to: Verdict;
  /** The reason for the new verdict, which is worked out only when it will be shown. */
  why(): Promise<string>;
}

/** Gives the verdicts before and after, or nothing once it is plain that they are the same. */
type Compare = (
  proposal: Proposal,
  was: TurnContext,
  is: TurnContext,
  evaluate: Evaluate,
) => Promise<[Verdict, Verdict] | undefined>;

/** How the calls of one tool are compared. */
interface Plan {
  reads: Reads;
  compare: Compare;
}

function judgeBoth(before: FrozenConfig, after: FrozenConfig): Compare {
  return async (proposal, was, is, evaluate) => [
    (await judge(before, was, proposal, evaluate)).decision.verdict,
    (await judge(after, is, proposal, evaluate)).decision.verdict,
  ];
}

/** Where both sides decide on the same input, it takes `judge`'s own steps without copying it or wording reasons. */
function compareSteps(before: FrozenConfig, after: FrozenConfig, toolId: string, sameGuards: boolean): Compare {
  const sideOf = (toolbox: Toolbox) => ({ toolbox, tool: toolbox.find(toolId), guards: guardsOf(toolbox) });
  const [old, current] = [sideOf(toolboxOf(before)), sideOf(toolboxOf(after))];
  const allows = ({ toolbox, tool }: typeof old, input: object, context: TurnContext) =>
    tool !== undefined && !toolbox.checkOf(tool)(input) && toolbox.access.allows(tool.id, input, context);
  return async ({ input, problem }, was, is, evaluate) => {
    const wasAllowed = allows(old, input, was);
    const isAllowed = allows(current, input, is);
    if (problem !== undefined || (sameGuards && wasAllowed === isAllowed)) return undefined;
    return [
      wasAllowed ? verdictOf(await firstFiring(old.guards, callScope(was, toolId, input), evaluate)) : "deny",
      isAllowed ? verdictOf(await firstFiring(current.guards, callScope(is, toolId, input), evaluate)) : "deny",
    ];
  };
}

/** All that decides one tool's calls. Names of roles, and the order of grants, change no verdict. */
function rulesOf(config: FrozenConfig, tool: string) {
  const toolbox = toolboxOf(config);
  const { access, grants } = toolbox.access.reach(tool);
  return {
    schema: toolbox.find(tool)?.input,
    grants: access === "conditional" ? grants.map(({ where }) => where) : [],
    hooks: callHooks(config).filter((hook) => {
      const selector = parseSelector(hook.tool ?? "tool:*");
      return selector === undefined || matchesSelector(selector, tool);
    }),
  };
}

function planFor(before: FrozenConfig, after: FrozenConfig, tool: string, sameIdentity: boolean): Plan | undefined {
  const [old, current] = [rulesOf(before, tool), rulesOf(after, tool)];
  if (sameIdentity && isDeepStrictEqual(old, current)) return undefined;
  const grants = [...old.grants, ...current.grants];
  const hooks = [...old.hooks, ...current.hooks];
  const reads = { thread: mayRead("thread", grants, hooks), turn: mayRead("turn", grants, hooks) };
  const schemasAgree = !old.schema || !current.schema || isDeepStrictEqual(old.schema, current.schema);
  if (!schemasAgree || hooks.some((hook) => hook.do === "rewrite")) return { reads, compare: judgeBoth(before, after) };
  const sameGuards = sameIdentity && isDeepStrictEqual(old.hooks, current.hooks);
  return { reads, compare: compareSteps(before, after, tool, sameGuards) };
}

/** Plans by tool, for each agent that has any. Agents that go from one profile to the same other one share them. */
function plansByAgent(before: Policies, after: Policies) {
  const shared = new Map<string, Map<string, Plan>>();
  const byAgent = new Map<string, { old: Policy; current: Policy; plans: Map<string, Plan> }>();
  for (const [id, old] of before) {
    const current = after.get(id);
    if (current === undefined) continue;
    const sameIdentity = isDeepStrictEqual(old.identity, current.identity);
    const key = `${old.config.profile.id}/${current.config.profile.id}/${sameIdentity}`;
    let plans = shared.get(key);
    if (plans === undefined) {
      plans = new Map();
      shared.set(key, plans);
      for (const tool of new Set([...old.config.tools, ...current.config.tools].map(({ id }) => id))) {
        const plan = planFor(old.config, current.config, tool, sameIdentity);
        if (plan) plans.set(tool, plan);
      }
    }
    if (plans.size > 0) byAgent.set(id, { old, current, plans });
  }
  return byAgent;
}

export function createReplay(before: Policies, after: Policies, recall: Recall, evaluate: Evaluate) {
  const affected = plansByAgent(before, after);

  return {
    affectsAny: affected.size > 0,

    async flipOf(call: IndexedCall): Promise<Flip | undefined> {
      const agent = affected.get(call.agentId);
      const plan = agent?.plans.get(call.tool);
      if (!agent || !plan) return undefined;
      const proposal = await recall.proposal(call);
      const circumstances = await recall.circumstances(call, plan.reads);
      if (!proposal || !circumstances) return undefined;
      const { old, current } = agent;
      const context = contextFor(current, circumstances);
      const verdicts = await plan.compare(proposal, contextFor(old, circumstances), context, evaluate);
      if (verdicts === undefined || verdicts[0] === verdicts[1]) return undefined;
      const why = async () => (await judge(current.config, context, proposal, evaluate)).decision.reason;
      return { agent: current.agent.name, from: verdicts[0], to: verdicts[1], why };
    },
  };
}
