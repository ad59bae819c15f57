/** An agent in memory, and how it works through a thread's queue: one turn at a time, each a child actor. */

import { setMaxListeners } from "node:events";
import { type Actor, type AnyActorRef, createActor } from "xstate";
import type { EventData } from "./events.ts";
import type { AgentAddress } from "./ports.ts";
import type { Slots } from "./slots.ts";
import type { Books, Thread } from "./thread.ts";
import type { ThreadCache } from "./thread-cache.ts";
import { type Runtime, requestStop, type Turn } from "./turn.ts";
import { turnMachine } from "./turn-machine.ts";
import type { TurnState } from "./turn-state.ts";

/** The work on one thread. */
interface Run {
  /** Settles when the thread has nothing more that may run. */
  done?: Promise<void>;
  current?: { turn: Turn; actor: Actor<typeof turnMachine> };
  /** Gives up waiting for a place among the running turns. */
  leaveLine?: () => void;
  /** Called each time that a turn ends or parks. */
  onTurnDone?: () => void;
}

export interface Agent {
  readonly address: AgentAddress;
  readonly runtime: Runtime;
  readonly slots: Slots;
  readonly books: Books;
  readonly threads: ThreadCache;
  readonly reservations: Turn["reservations"];
  readonly runs: Map<string, Run>;
  /** Threads that are suspected of killing a worker, and wait to be tried apart. */
  readonly quarantined: ReadonlySet<string>;
  /** Whether turns may run. One that has been told to stop always may, in order to end. */
  running: boolean;
  /** Commands in progress. */
  users: number;
}

function mayRun(agent: Agent, thread: Thread): boolean {
  if (thread.active?.stopping) return true;
  if (!thread.hasWork || agent.runtime.draining) return false;
  return agent.running && !thread.closed && !agent.quarantined.has(thread.record.id);
}

/** A turn that is stopping starts nothing, so it need not wait behind those that are running. */
const needsSlot = (agent: Agent, thread: Thread) => mayRun(agent, thread) && !thread.active?.stopping;

/** Makes sure that the thread's latest change is acted on. */
export function attend(agent: Agent, parent: AnyActorRef, thread: Thread): void {
  const threadId = thread.record.id;
  const existing = agent.runs.get(threadId);
  if (existing?.current) {
    const { turn, actor } = existing.current;
    if (turn.state.stopping || turn.state.ending) turn.abort.abort();
    actor.send({ type: "nudge" });
  }
  if (!needsSlot(agent, thread)) existing?.leaveLine?.();
  if (existing || !mayRun(agent, thread)) return;
  const run: Run = {};
  agent.runs.set(threadId, run);
  run.done = agent.threads.use(threadId, async () => {
    while (mayRun(agent, thread)) {
      const holdsSlot = needsSlot(agent, thread);
      if (holdsSlot && !agent.slots.take(agent.address.agentId)) {
        const { granted, leave } = agent.slots.joinLine(agent.address.agentId);
        run.leaveLine = leave;
        if (!(await granted)) continue;
      }
      const [next] = thread.queue;
      if (next && !thread.active) await thread.withUnfinished(next.turnId, (state) => (thread.active ??= state));
      if (thread.active && mayRun(agent, thread)) await runTurn(agent, parent, thread, thread.active, run);
      if (holdsSlot) agent.slots.give(agent.address.agentId);
      run.onTurnDone?.();
    }
    agent.runs.delete(threadId);
  });
}

function runTurn(agent: Agent, parent: AnyActorRef, thread: Thread, state: TurnState, run: Run): Promise<void> {
  const { runtime, reservations } = agent;
  const turn: Turn = { runtime, thread, state, reservations, abort: new AbortController(), busyCalls: new Map() };
  setMaxListeners(0, turn.abort.signal);
  // All turns share one id: it is part of an event's type, and XState caches something for each type for ever.
  const actor = createActor(turnMachine, { input: turn, parent, id: "turn" });
  run.current = { turn, actor };
  return new Promise((resolve, reject) => {
    const complete = () => {
      run.current = undefined;
      resolve();
    };
    actor.subscribe({ complete, error: reject });
    actor.start();
  });
}

/** Tells every unfinished turn to stop, beginning with the one under way. The thread must be barred from starting more. */
export async function stopAll(thread: Thread, why: EventData["turn.stopping"]): Promise<void> {
  const turnIds = [...(thread.active ? [thread.active.id] : []), ...thread.queue.map(({ turnId }) => turnId)];
  for (const turnId of turnIds) {
    await thread.withUnfinished(turnId, (state) => requestStop(thread, state, why));
  }
}
