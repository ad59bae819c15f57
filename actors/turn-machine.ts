/**
 * The loop of a turn. Each step appends events, and `deciding` picks the next from the state that they fold into.
 * The machine keeps nothing of its own, so a turn that is resumed after a crash or a wait starts it afresh.
 */

import { fromPromise, setup } from "xstate";
import { takeUp } from "./admit.ts";
import { advanceCall } from "./calls.ts";
import { conclude, giveUp, windDown } from "./conclude.ts";
import { askModel, retryDelayMs } from "./model-step.ts";
import { type AdmittedTurn, stopWithError, type Turn } from "./turn.ts";
import { isParked, isWaiting, unansweredCalls } from "./turn-state.ts";

/** `nudge` says that something happened outside the machine: a call moved on, a wait closed, or a stop was asked for. */
type TurnEvent = { type: "nudge" };

function admitted(turn: Turn): AdmittedTurn {
  if (turn.snapshot === undefined) throw new Error(`Turn ${turn.state.id} has no verified snapshot`);
  return turn as AdmittedTurn;
}

/** A bug fails the turn that met it, and nothing else. */
async function contain(turn: Turn, step: (turn: Turn) => Promise<void> | void): Promise<void> {
  try {
    await step(turn);
  } catch (error) {
    turn.runtime.ports.reportBug(error);
    stopWithError(turn, {
      code: "internal",
      message: "Writ met a fault of its own. The daemon's log has the details.",
    });
  }
}

const step = (work: (turn: Turn) => Promise<void>) => fromPromise<void, Turn>(({ input }) => contain(input, work));

/** The calls of one reply run side by side. One whose wait closes starts at once, whatever the others are doing. */
function startCalls(turn: Turn, nudge: () => void): void {
  for (const call of unansweredCalls(turn.state)) {
    const { callId } = call.call;
    if (turn.state.stopping || turn.runtime.draining || isWaiting(call) || turn.busyCalls.has(callId)) continue;
    const work = contain(turn, () => advanceCall(admitted(turn), call)).then(() => {
      turn.busyCalls.delete(callId);
      nudge();
    });
    turn.busyCalls.set(callId, work);
  }
}

const input = ({ context }: { context: Turn }) => context;

export const turnMachine = setup({
  types: {} as { context: Turn; input: Turn; events: TurnEvent },
  actors: {
    takeUp: step(takeUp),
    askModel: step((turn) => askModel(admitted(turn))),
    conclude: step(async (turn) => conclude(admitted(turn))),
    windDown: fromPromise<void, Turn>(({ input }) => windDown(input)),
  },
  actions: {
    startCalls: ({ context, self }) => startCalls(context, () => self.send({ type: "nudge" })),
    giveUp: ({ context }) => giveUp(admitted(context)),
  },
  delays: { retry: ({ context }) => retryDelayMs(context.state) },
  guards: {
    ended: ({ context }) => context.state.ending !== undefined,
    mustRest: ({ context: { state, runtime } }) => isParked(state) || runtime.draining,
    toldToStop: ({ context }) => context.state.stopping !== undefined,
    hasCalls: ({ context }) => unansweredCalls(context.state).length > 0,
    noCallIsBusy: ({ context }) => context.busyCalls.size === 0,
    hasAnswer: ({ context: { state } }) => state.request.call !== undefined || state.reply?.calls.length === 0,
    outOfSteps: ({ context }) => context.state.steps >= admitted(context).snapshot.config.maxSteps,
    modelJustFailed: ({ context }) => context.state.failures.at(-1)?.kind === "transient",
  },
}).createMachine({
  id: "turn",
  context: ({ input }) => input,
  initial: "admitting",
  states: {
    admitting: { invoke: { src: "takeUp", input, onDone: "deciding" } },
    deciding: {
      always: [
        { guard: "ended", target: "done" },
        { guard: "toldToStop", target: "stopping" },
        { guard: "mustRest", target: "done" },
        { guard: "hasCalls", target: "calling" },
        { guard: "hasAnswer", target: "concluding" },
        { guard: "outOfSteps", target: "done", actions: "giveUp" },
        { guard: "modelJustFailed", target: "pausing" },
        { target: "asking" },
      ],
    },
    asking: { invoke: { src: "askModel", input, onDone: "deciding" } },
    pausing: { after: { retry: "asking" }, on: { nudge: { guard: "toldToStop", target: "stopping" } } },
    calling: {
      entry: "startCalls",
      on: { nudge: [{ guard: "noCallIsBusy", target: "deciding" }, { actions: "startCalls" }] },
    },
    concluding: { invoke: { src: "conclude", input, onDone: "deciding" } },
    stopping: { invoke: { src: "windDown", input, onDone: "done" } },
    done: { type: "final" },
  },
});
