/** Suspends and resumes agents: the operator's way to revoke at once, snapshots notwithstanding. */

import { SUSPENSION } from "../../../actors/agent-machine.ts";
import type { EventData } from "../../../actors/events.ts";
import type { AgentAddress, Standing } from "../../../actors/ports.ts";
import type { Caller } from "../../caller.ts";
import type { Control } from "../../control/control.ts";
import { type Agent, agents } from "../../control/kinds/agents.ts";
import { createLocks } from "../../locks.ts";
import { keys } from "../../store/keys.ts";
import { pages, type Store } from "../../store/store.ts";
import type { Workers } from "../../workers.ts";

export function createStanding({ store, control, workers }: { store: Store; control: Control; workers: Workers }) {
  const exclusive = createLocks();

  /** An unfinished turn either has an open wait or can run. One whose wait closes meanwhile is found among the latter. */
  async function eachUnfinished(
    agent: AgentAddress,
    visit: (threadId: string) => Promise<unknown>,
    parkedToo: boolean,
  ) {
    for await (const page of parkedToo ? pages(store, { prefix: keys.openWaits(agent) }) : []) {
      await Promise.all(page.map(([, threadId]) => visit(threadId)));
    }
    for await (const page of pages(store, { prefix: `${keys.work}${agent.workspaceId}/${agent.agentId}/` })) {
      await Promise.all(page.map(([threadId]) => visit(threadId)));
    }
  }

  const tell = (agent: AgentAddress, standing: Standing) =>
    workers.ask(agent.agentId, (worker) => worker.call("setStanding", agent, standing));

  /** Resolves once every turn of the agent has ended, on disk. */
  async function cancelAll(agent: AgentAddress, why: EventData["turn.stopping"]): Promise<void> {
    await tell(agent, "suspended");
    const halt = (threadId: string) =>
      workers.ask(agent.agentId, (worker) => worker.call("halt", { ...agent, threadId }, why));
    await eachUnfinished(agent, halt, true);
    await store.flush();
  }

  const setStatus = (caller: Caller, agentId: string, status: Standing) =>
    control.transact(caller, async (transaction) => {
      const agent = await transaction.records.get(agents, agentId);
      return transaction.put(agents, agent, { ...agent, status });
    });

  return {
    cancelAll,

    suspend: (caller: Caller, agentId: string): Promise<Agent> =>
      exclusive(agentId, async () => {
        const agent = await setStatus(caller, agentId, "suspended");
        await cancelAll({ workspaceId: caller.workspaceId, agentId }, SUSPENSION);
        return agent;
      }),

    resume: (caller: Caller, agentId: string): Promise<Agent> =>
      exclusive(agentId, async () => {
        const address = { workspaceId: caller.workspaceId, agentId };
        // A crash may have cut the suspension short, and what it had yet to cancel must not run now.
        const before = await control.records(caller.workspaceId).get(agents, agentId);
        if (before.status === "suspended") await cancelAll(address, SUSPENSION);
        const agent = await setStatus(caller, agentId, "active");
        await tell(address, "active");
        const wake = (threadId: string) =>
          workers.ask(agentId, (worker) => worker.call("resume", { ...address, threadId }));
        await eachUnfinished(address, wake, false);
        return agent;
      }),
  };
}
export type Standings = ReturnType<typeof createStanding>;
