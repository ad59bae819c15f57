/** Starts the turns that arrangements owe, and says when to try again for an agent that cannot take one yet. */

import type { AgentAddress } from "../../../actors/ports.ts";
import { toolboxOf } from "../../../actors/toolbox.ts";
import type { Caller } from "../../caller.ts";
import type { Admission } from "../../control/admission.ts";
import type { Control } from "../../control/control.ts";
import { type Agent, agents } from "../../control/kinds/agents.ts";
import { WritError } from "../../errors.ts";
import type { Store } from "../../store/store.ts";
import type { Posting } from "../turns/turns.ts";
import type { Arrangement } from "./arrangement.ts";

const DAY_MS = 86_400_000;
const SOON_MS = 1000;
/** A hard budget's reservations are given back with no change to the agent. */
const RESERVATION_MS = 30_000;
/** A timer does not notice when the wall clock jumps past midnight. */
const MAX_WAIT_MS = 600_000;

export const STALL_REASONS = ["suspended", "held", "budget_exceeded", "queue_full", "not_allowed"] as const;

export interface StarterNeeds {
  store: Pick<Store, "flush">;
  control: Pick<Control, "records" | "consistently" | "onChange" | "generation">;
  admission: Pick<Admission, "preview">;
  now(): number;
  post(caller: Caller, agent: Agent, posting: Posting): Promise<unknown>;
}

/** Why no turn could be started, with the agent as it was then. */
export interface Stall {
  agent: Agent;
  reason: (typeof STALL_REASONS)[number];
  /** For `not_allowed`: the workspace's generation before its roles were read. */
  generation?: number;
}

function retryInMs({ agent, reason }: Stall, nowMs: number): number | undefined {
  if (agent.status !== "active" || reason === "not_allowed") return undefined;
  // A worker hears of a resumption a moment after the record says so.
  if (reason !== "budget_exceeded") return SOON_MS;
  const untilRenewalMs = DAY_MS - (nowMs % DAY_MS);
  return Math.min(agent.budget?.hard ? RESERVATION_MS : MAX_WAIT_MS, untilRenewalMs);
}

export function createStarter({ store, control, admission, post, now }: StarterNeeds) {
  /** By agent, then by arrangement. */
  const stalled = new Map<string, { timer?: NodeJS.Timeout; waiting: Map<string, [Stall["reason"], () => void]> }>();
  /** By workspace: the agents that wait for a change to their access. */
  const disallowed = new Map<string, Set<string>>();
  const findAgent = ({ workspaceId, agentId }: AgentAddress) => control.records(workspaceId).find(agents, agentId);

  function release(agentId: string): void {
    const entry = stalled.get(agentId);
    stalled.delete(agentId);
    clearTimeout(entry?.timer);
    for (const [, retry] of entry?.waiting.values() ?? []) retry();
  }
  control.onChange(({ workspaceId, kind, before }) => {
    if (before === undefined) return;
    if (kind.plural === agents.plural) release(before.id);
    if (kind.outsideConfigs) return;
    disallowed.get(workspaceId)?.forEach((agentId) => release(agentId));
    disallowed.delete(workspaceId);
  });

  async function isAllowed(workspaceId: string, { id, name }: Agent, { madeWith, subject, attributes }: Arrangement) {
    if (madeWith === undefined) return true;
    const config = await admission.preview(workspaceId, id);
    if (config === undefined) return false;
    const { tool, input, trigger } = madeWith;
    const thread = { subject, attributes };
    const context = { agent: { id, name }, identity: config.identity, thread, turn: { trigger } };
    return toolboxOf(config).access.allows(tool, input, context);
  }

  return {
    findAgent,

    async start(
      workspaceId: string,
      agent: Agent,
      arrangement: Arrangement,
      posting: Posting,
    ): Promise<"started" | "no_thread" | Stall> {
      if (agent.status !== "active") return { agent, reason: agent.status };
      const generation = control.generation(workspaceId);
      if (!(await isAllowed(workspaceId, agent, arrangement))) return { agent, reason: "not_allowed", generation };
      try {
        await post({ workspaceId, name: "writ", operator: false }, agent, posting);
        return "started";
      } catch (error) {
        const code = error instanceof WritError ? error.code : undefined;
        if (code === "not_found") return "no_thread";
        if (code === "agent_suspended") return { agent, reason: "suspended" };
        if (code === "budget_exceeded" || code === "queue_full") return { agent, reason: code };
        throw error;
      }
    },

    /** Calls `retry` once the agent has changed, or the cause may have passed. */
    async postpone(address: AgentAddress, id: string, stall: Stall, retry: () => void): Promise<void> {
      // The reason is shown beside the progress that is on disk, and must not run ahead of it.
      await store.flush();
      const { workspaceId, agentId } = address;
      const entry = stalled.get(agentId) ?? { waiting: new Map(), timer: undefined };
      stalled.set(agentId, entry);
      entry.waiting.set(id, [stall.reason, retry]);
      const delayMs = retryInMs(stall, now());
      if (delayMs !== undefined) entry.timer ??= setTimeout(release, delayMs, agentId).unref();
      if (stall.reason === "not_allowed") {
        disallowed.set(workspaceId, (disallowed.get(workspaceId) ?? new Set<string>()).add(agentId));
        if (control.generation(workspaceId) !== stall.generation) release(agentId);
      }
      if ((await findAgent(address))?.version !== stall.agent.version) release(agentId);
    },

    reasonFor: (agentId: string, id: string) => stalled.get(agentId)?.waiting.get(id)?.[0],

    stop(): void {
      for (const { timer } of stalled.values()) clearTimeout(timer);
      stalled.clear();
    },
  };
}
