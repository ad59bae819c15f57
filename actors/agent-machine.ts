/** The life of an agent in a worker: it is loaded on demand, serves as its standing allows, and leaves when idle. */

import { fromPromise, setup } from "xstate";
import { type Agent, attend, stopAll } from "./agent.ts";
import { DOUBT_MS } from "./calls.ts";
import type { Standing } from "./ports.ts";
import type { Thread } from "./thread.ts";
import { DAEMON } from "./turn.ts";

const IDLE_MS = 10_000;

export const SUSPENSION = { ...DAEMON, reason: "The agent was suspended" };

type AgentEvent = { type: "thread.changed"; thread: Thread } | { type: "standing.changed"; standing: Standing };

async function load({ address, books, runtime }: Agent): Promise<Standing> {
  const { journal, admission, clock } = runtime.ports;
  const month = new Date(clock.now()).toISOString().slice(0, 7);
  const [stored, standing] = await Promise.all([
    journal.agent(address, month, clock.now() - DOUBT_MS),
    admission.standing(address),
  ]);
  for (const [span, tally] of stored.tallies) books.ledger.set(span, tally);
  for (const [print, atMs] of stored.doubts) if (clock.now() - atMs < DOUBT_MS) books.doubts.set(print, atMs);
  return standing;
}

const STANDINGS = ["active", "suspended", "held"] as const;

export const agentMachine = setup({
  types: {} as { context: { agent: Agent }; input: Agent; events: AgentEvent },
  actors: { load: fromPromise<Standing, Agent>(({ input }) => load(input)) },
  actions: {
    allowTurns: ({ context: { agent } }, running: boolean) => {
      agent.running = running;
    },
    attend: ({ context: { agent }, self }, thread: Thread) => attend(agent, self, thread),
    cancelTurns: ({ context: { agent }, self }, thread: Thread) => {
      void agent.threads.use(thread.record.id, async () => {
        await stopAll(thread, SUSPENSION);
        attend(agent, self, thread);
      });
    },
    reviewThreads: ({ context: { agent }, self }) => {
      for (const threadId of agent.threads.ids()) {
        void agent.threads.use(threadId, (thread) => thread && self.send({ type: "thread.changed", thread }));
      }
    },
  },
  guards: { unused: ({ context: { agent } }) => agent.users === 0 && agent.threads.ids().length === 0 },
}).createMachine({
  id: "agent",
  // XState copies a context, and the host must see the same agent as the machine.
  context: ({ input }) => ({ agent: input }),
  initial: "loading",
  states: {
    loading: {
      invoke: {
        src: "load",
        input: ({ context: { agent } }) => agent,
        onDone: STANDINGS.map((standing) => ({
          guard: ({ event }: { event: { output: Standing } }) => event.output === standing,
          target: `serving.standing.${standing}`,
        })),
      },
    },
    serving: {
      type: "parallel",
      states: {
        standing: {
          initial: "held",
          on: {
            "thread.changed": { actions: { type: "attend", params: ({ event }) => event.thread } },
            "standing.changed": STANDINGS.map((standing) => ({
              guard: ({ event }: { event: { standing: Standing } }) => event.standing === standing,
              target: `.${standing}`,
              actions: "reviewThreads" as const,
            })),
          },
          states: {
            active: { entry: { type: "allowTurns", params: true }, exit: { type: "allowTurns", params: false } },
            suspended: {
              on: { "thread.changed": { actions: { type: "cancelTurns", params: ({ event }) => event.thread } } },
            },
            held: {},
          },
        },
        lease: {
          // The timer has a state of its own, because re-entering the region would reset the standing too.
          initial: "running",
          states: {
            running: {
              after: {
                [IDLE_MS]: [
                  { guard: "unused", target: "#agent.gone" },
                  { target: "running", reenter: true },
                ],
              },
            },
          },
        },
      },
    },
    gone: { type: "final" },
  },
});
