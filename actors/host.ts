/** The agents that live in one worker, behind the commands that the daemon sends them. */

import { LRUCache } from "lru-cache";
import { type Actor, createActor, waitFor } from "xstate";
import { type Agent, attend, stopAll } from "./agent.ts";
import { agentMachine } from "./agent-machine.ts";
import { type Post, post, type Refusal, resolve } from "./commands.ts";
import type { Answer, Author, EventData } from "./events.ts";
import type { AgentAddress, DataPlaneLimits, Ports, Rider, Standing, ThreadAddress } from "./ports.ts";
import { createSlots } from "./slots.ts";
import type { Thread } from "./thread.ts";
import { createThreadCache, type IdleThreads } from "./thread-cache.ts";
import { type Runtime, requestStop } from "./turn.ts";

const IDLE_THREAD_BYTES = 32 * 2 ** 20;

interface Resident {
  agent: Agent;
  actor: Actor<typeof agentMachine>;
  loaded: Promise<unknown>;
}

type Stop = EventData["turn.stopping"];

function createResidents(runtime: Runtime, quarantined: ReadonlySet<string>) {
  const residents = new Map<string, Resident>();
  const slots = createSlots(runtime.limits.runningTurns, runtime.ports.clock);
  const idle: IdleThreads = new LRUCache({ maxSize: IDLE_THREAD_BYTES, sizeCalculation: (thread) => thread.bytes });

  function summon({ workspaceId, agentId }: AgentAddress): Resident {
    const address = { workspaceId, agentId };
    const books = { ledger: new Map(), doubts: new Map() };
    const threads = createThreadCache(address, books, runtime.ports, idle);
    const fresh = { reservations: new Set<Promise<unknown>>(), runs: new Map(), running: false, users: 0 };
    const agent: Agent = { address, runtime, slots, books, threads, quarantined, ...fresh };
    const actor = createActor(agentMachine, { input: agent, clock: runtime.ports.clock });
    actor.subscribe({ complete: () => residents.delete(agentId) });
    const resident = { agent, actor, loaded: waitFor(actor.start(), (state) => state.matches("serving")) };
    residents.set(agentId, resident);
    return resident;
  }

  /** Runs a command on a thread, then tells the agent's actor that the thread may have changed. */
  async function onThread<Result>(
    address: ThreadAddress,
    command: (thread: Thread, resident: Resident) => Result | Promise<Result>,
    { fresh, closedToo }: { fresh?: Thread["record"]; closedToo?: boolean } = {},
  ): Promise<Result | Refusal> {
    const resident = residents.get(address.agentId) ?? summon(address);
    const work = async (thread: Thread | undefined): Promise<Result | Refusal> => {
      if (!thread || (thread.closed && !closedToo)) {
        return { refused: "not_found", message: `There is no thread ${address.threadId}.` };
      }
      const result = await command(thread, resident);
      resident.actor.send({ type: "thread.changed", thread });
      return result;
    };
    resident.agent.users++;
    try {
      await resident.loaded;
      return await resident.agent.threads.use(address.threadId, work, fresh);
    } finally {
      resident.agent.users--;
    }
  }

  return { residents, onThread };
}

/** Stops every turn of the thread, and waits until all have ended. */
async function halt(thread: Thread, { agent, actor }: Resident, why: Stop): Promise<void> {
  await stopAll(thread, why);
  // Not through the actor: while it is suspended, it would begin the run only after this had looked for it.
  attend(agent, actor, thread);
  await agent.runs.get(thread.record.id)?.done;
}

export function createHost(ports: Ports, limits: DataPlaneLimits, suspects: string[]) {
  const runtime: Runtime = { ports, limits, draining: false };
  const quarantined = new Set(suspects);
  const { residents, onThread } = createResidents(runtime, quarantined);

  return {
    /** `again` says that a worker died holding this command, which may therefore have been carried out. */
    async post(command: Post, again = false): Promise<{ turnId: string } | Refusal> {
      const turnId = again ? await ports.journal.posted(command.address, command.turnId) : undefined;
      if (turnId !== undefined) return { turnId };
      const queue = (thread: Thread, { agent, actor }: Resident) =>
        actor.getSnapshot().matches({ serving: { standing: "suspended" } })
          ? ({ refused: "agent_suspended", message: "The agent is suspended. Resume it first." } as const)
          : post(agent, thread, command);
      return onThread(command.address, queue, { fresh: command.newThread });
    },

    resolve: (address: ThreadAddress, waitId: string, answer: Answer, author: Author, rider?: Rider) =>
      onThread(address, (thread, { agent }) => resolve(agent, thread, waitId, answer, author, { rider })),

    /** Stops the given turn or, with no id, the one that is under way. */
    stop: (address: ThreadAddress, turnId: string | undefined, why: Stop) =>
      onThread(address, async (thread) => {
        const id = turnId ?? thread.active?.id ?? thread.queue[0]?.turnId ?? "";
        await thread.withUnfinished(id, (state) => requestStop(thread, state, why));
        quarantined.delete(address.threadId);
      }),

    /** It also waits for a thread that is being deleted, whose turns may not have ended yet. */
    halt: (address: ThreadAddress, why: Stop) =>
      onThread(address, (thread, resident) => halt(thread, resident, why), { closedToo: true }),

    /**
     * Ends the thread's turns, then commits `erasure` as the last write that the thread will make. With `lastSeq`, it
     * does nothing to a thread that has moved on from that event.
     */
    close: (address: ThreadAddress, why: Stop, erasure: Rider, lastSeq?: number) =>
      onThread(address, async (thread, resident) => {
        if (lastSeq !== undefined && lastSeq !== thread.lastSeq) return;
        thread.closed = true;
        await halt(thread, resident, why);
        thread.commitAlone(erasure);
      }),

    /** Takes up a thread's unfinished work. */
    resume: (address: ThreadAddress) => onThread(address, () => {}),

    /** Lets a quarantined thread run, and waits for its turn to end or park. */
    trial: (address: ThreadAddress) =>
      onThread(address, async (thread, { agent, actor }) => {
        quarantined.delete(address.threadId);
        actor.send({ type: "thread.changed", thread });
        const run = agent.runs.get(address.threadId);
        if (run) await Promise.race([run.done, new Promise<void>((resolve) => (run.onTurnDone = resolve))]);
      }),

    async setStanding({ agentId }: AgentAddress, standing: Standing): Promise<void> {
      const resident = residents.get(agentId);
      await resident?.loaded;
      resident?.actor.send({ type: "standing.changed", standing });
    },

    /** Starts nothing more, and resolves once the calls that are running have their results. */
    async drain(): Promise<void> {
      runtime.draining = true;
      const runs = [...residents.values()].flatMap(({ agent }) => [...agent.runs.values()]);
      await Promise.all(runs.flatMap(({ current }) => [...(current?.turn.busyCalls.values() ?? [])]));
    },
  };
}
export type Host = ReturnType<typeof createHost>;
