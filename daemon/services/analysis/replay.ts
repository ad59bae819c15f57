/** Decides recorded calls again under two sets of policies, and spends nothing on those that cannot differ. */

import { isDeepStrictEqual } from "node:util";
import type { CallDecision } from "../../../actors/events.ts";
import { judge } from "../../../actors/judge.ts";
import type { Evaluate } from "../../../actors/ports.ts";
import { toolboxOf } from "../../../actors/toolbox.ts";
import type { FrozenConfig } from "../../../policy/frozen-config.ts";
import { matchesSelector, parseSelector } from "../../../policy/selector.ts";
import { callHooks, mayRead, type Policies, type Policy } from "../../control/policies.ts";
import type { IndexedCall } from "../../store/call-index.ts";
import { contextFor, type Reads, type Recall } from "./recall.ts";

export interface Flip {
  agent: string;
  before: CallDecision;
  after: CallDecision;
}

/** How the calls of one tool are compared. */
interface Plan {
  reads: Reads;
  /** Set when only conditions differ, so that a call on which the roles agree needs no hook run. */
  rolesRead?: Reads;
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
  const readsOf = (hooks: typeof old.hooks) => ({
    thread: mayRead("thread", grants, hooks),
    turn: mayRead("turn", grants, hooks),
  });
  const onlyGrantsDiffer =
    sameIdentity &&
    isDeepStrictEqual({ ...old, grants }, { ...current, grants }) &&
    current.hooks.every((hook) => hook.do !== "rewrite");
  return { reads: readsOf([...old.hooks, ...current.hooks]), rolesRead: onlyGrantsDiffer ? readsOf([]) : undefined };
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

  async function rolesAgree(call: IndexedCall, input: object, old: Policy, current: Policy, reads: Reads) {
    const circumstances = await recall.circumstances(call, reads);
    const [was, is] = [toolboxOf(old.config), toolboxOf(current.config)];
    const tool = is.find(call.tool);
    // The check fills in the defaults. An input that it refuses is refused under both.
    if (!circumstances || !tool || is.checkOf(tool)(input)) return true;
    const context = contextFor(current, circumstances);
    return was.access.allows(call.tool, input, context) === is.access.allows(call.tool, input, context);
  }

  return {
    affectsAny: affected.size > 0,
    affects: ({ agentId, tool }: IndexedCall) => affected.get(agentId)?.plans.has(tool) === true,

    async flipOf(call: IndexedCall): Promise<Flip | undefined> {
      const agent = affected.get(call.agentId);
      const plan = agent?.plans.get(call.tool);
      const proposal = plan && (await recall.proposal(call));
      if (!agent || !plan || !proposal) return undefined;
      const { old, current } = agent;
      if (plan.rolesRead && (await rolesAgree(call, proposal.input, old, current, plan.rolesRead))) return undefined;
      const circumstances = await recall.circumstances(call, plan.reads);
      if (circumstances === undefined) return undefined;
      const was = await judge(old.config, contextFor(old, circumstances), proposal, evaluate);
      const is = await judge(current.config, contextFor(current, circumstances), proposal, evaluate);
      if (was.decision.verdict === is.decision.verdict) return undefined;
      return { agent: current.agent.name, before: was.decision, after: is.decision };
    },
  };
}
