/**
 * The loop of a turn. Each step appends events, and `NEXT` picks the one that follows from the state that they fold into.
 * The machine keeps nothing of its own, so a turn that is resumed after a crash or a wait starts it afresh.
 */

import { type AnyActorRef, setup } from "xstate";
import { takeUp } from "./admit.ts";
import { advanceCall } from "./calls.ts";
import { conclude, giveUp, windDown } from "./conclude.ts";
import { askModel, retryDelayMs } from "./model-step.ts";
import { type AdmittedTurn, stopWithError, type Turn } from "./turn.ts";
import { isParked, isWaiting, unansweredCalls } from "./turn-state.ts";

/** `nudge` says that something happened outside the machine: a call moved on, a wait closed, or a stop was asked for. */
type TurnEvent = { type: "stepped" } | { type: "nudge" };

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

/** Steps are actions that report back, because an invoked actor for each would cost more than the step itself. */
const step =
  (work: (turn: Turn) => Promise<void> | void) =>
  ({ context, self }: { context: Turn; self: AnyActorRef }) =>
    void contain(context, work).then(() => self.send({ type: "stepped" }));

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

const NEXT = [
  { guard: "ended", target: "done" },
  { guard: "toldToStop", target: "stopping", reenter: true },
  { guard: "mustRest", target: "done" },
  { guard: "hasCalls", target: "calling", reenter: true },
  { guard: "hasAnswer", target: "concluding", reenter: true },
  { guard: "outOfSteps", target: "done", actions: "giveUp" },
  { guard: "modelJustFailed", target: "pausing" },
  { target: "asking", reenter: true },
] as const;

export const turnMachine = setup({
  types: {} as { context: Turn; input: Turn; events: TurnEvent },
  actions: {
    takeUp: step(takeUp),
    askModel: step((turn) => askModel(admitted(turn))),
    startCalls: ({ context, self }) => startCalls(context, () => self.send({ type: "nudge" })),
    conclude: step((turn) => conclude(admitted(turn))),
    giveUp: ({ context }) => giveUp(admitted(context)),
    // A fault here is not contained, since the turn could never end: it ends the worker, and the turn is tried again.
    windDown: ({ context, self }) => void windDown(context).then(() => self.send({ type: "stepped" })),
  },
  delays: { retry: ({ context }) => retryDelayMs(context.state) },
  guards: {
    ended: ({ context }) => context.state.ending !== undefined,
    mustRest: ({ context: { state, runtime } }) => isParked(state) || runtime.draining,
    toldToStop: ({ context }) => context.state.stopping !== undefined,
    hasCalls: ({ context }) => unansweredCalls(context.state).length > 0,
    aCallIsBusy: ({ context }) => context.busyCalls.size > 0,
    hasAnswer: ({ context: { state } }) => state.request.call !== undefined || state.reply?.calls.length === 0,
    outOfSteps: ({ context }) => context.state.steps >= admitted(context).snapshot.config.maxSteps,
    modelJustFailed: ({ context }) => context.state.failures.at(-1)?.kind === "transient",
  },
}).createMachine({
  id: "turn",
  context: ({ input }) => input,
  initial: "admitting",
  states: {
    admitting: { entry: "takeUp", on: { stepped: NEXT } },
    asking: { entry: "askModel", on: { stepped: NEXT } },
    pausing: { after: { retry: "asking" }, on: { nudge: { guard: "toldToStop", target: "stopping" } } },
    calling: { entry: "startCalls", on: { nudge: [{ guard: "aCallIsBusy", actions: "startCalls" }, ...NEXT] } },
    concluding: { entry: "conclude", on: { stepped: NEXT } },
    stopping: { entry: "windDown", on: { stepped: "done" } },
    done: { type: "final" },
  },
});
