/** Starts the turns that arrangements owe, and says when to try again for an agent that cannot take one yet. */

import type { AgentAddress } from "../../../actors/ports.ts";
import type { Caller } from "../../caller.ts";
import type { Control } from "../../control/control.ts";
import { type Agent, agents } from "../../control/kinds/agents.ts";
import { WritError } from "../../errors.ts";
import type { Posting } from "../turns/turns.ts";

const DAY_MS = 86_400_000;
const SOON_MS = 1000;
/** A hard budget's reservations are given back with no change to the agent. */
const RESERVATION_MS = 30_000;
/** A timer does not notice when the wall clock jumps past midnight. */
const MAX_WAIT_MS = 600_000;

export const STALL_REASONS = ["suspended", "held", "budget_exceeded", "queue_full"] as const;

export interface StarterNeeds {
  control: Pick<Control, "records" | "consistently" | "onChange">;
  now(): number;
  post(caller: Caller, agent: Agent, posting: Posting): Promise<unknown>;
}

/** Why no turn could be started, with the agent as it was then. */
export interface Stall {
  agent: Agent;
  reason: (typeof STALL_REASONS)[number];
}

function retryInMs({ agent, reason }: Stall, nowMs: number): number | undefined {
  if (agent.status !== "active") return undefined;
  // A worker hears of a resumption a moment after the record says so.
  if (reason !== "budget_exceeded") return SOON_MS;
  const untilRenewalMs = DAY_MS - (nowMs % DAY_MS);
  return Math.min(agent.budget?.hard ? RESERVATION_MS : MAX_WAIT_MS, untilRenewalMs);
}

export function createStarter({ control, post, now }: StarterNeeds) {
  /** By agent, then by arrangement. */
  const stalled = new Map<string, { timer?: NodeJS.Timeout; waiting: Map<string, [Stall["reason"], () => void]> }>();
  const findAgent = ({ workspaceId, agentId }: AgentAddress) => control.records(workspaceId).find(agents, agentId);

  function release(agentId: string): void {
    const entry = stalled.get(agentId);
    stalled.delete(agentId);
    clearTimeout(entry?.timer);
    for (const [, retry] of entry?.waiting.values() ?? []) retry();
  }
  control.onChange(({ kind, before }) => (kind.plural === agents.plural && before ? release(before.id) : undefined));

  return {
    findAgent,

    async start(workspaceId: string, agent: Agent, posting: Posting): Promise<"started" | "no_thread" | Stall> {
      if (agent.status !== "active") return { agent, reason: agent.status };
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
      const { agentId } = address;
      const entry = stalled.get(agentId) ?? { waiting: new Map(), timer: undefined };
      stalled.set(agentId, entry);
      entry.waiting.set(id, [stall.reason, retry]);
      const delayMs = retryInMs(stall, now());
      if (delayMs !== undefined) entry.timer ??= setTimeout(release, delayMs, agentId).unref();
      if ((await findAgent(address))?.version !== stall.agent.version) release(agentId);
    },

    reasonFor: (agentId: string, id: string) => stalled.get(agentId)?.waiting.get(id)?.[0],

    stop(): void {
      for (const { timer } of stalled.values()) clearTimeout(timer);
      stalled.clear();
    },
  };
}
