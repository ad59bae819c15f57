/** A turn's state is a fold over its events, so the same code runs a turn and recovers it. */

import { type Cause, chainHash, type Ending, type Event, type EventData, type TurnRequest } from "./events.ts";
import { EMPTY_TALLY } from "./ledger.ts";
import type { ModelCall } from "./model-port.ts";
import type { StoredTurn, Tally, Usage, Wait } from "./records.ts";
import { MARK_LENGTH } from "./seal.ts";
import { addUsage, NO_USAGE } from "./usage.ts";

export interface CallState {
  readonly call: ModelCall;
  /** Once this is on disk, the tool may have run. */
  called?: EventData["tool.called"];
  wait?: { opened: Event<"wait.opened">; resolved?: EventData["wait.resolved"] };
  reservation?: Reservation;
  returned?: EventData["tool.returned"];
}

interface Reservation {
  usage: Usage;
  at: string;
}

export interface TurnState {
  readonly id: string;
  readonly request: TurnRequest;
  readonly createdAt: string;
  readonly span: StoredTurn["span"];
  hash: string;
  marks: string;
  started?: EventData["turn.started"];
  /** The last reply, until it is rejected. */
  reply?: EventData["model.responded"];
  /** The calls of the last reply, by id. */
  calls: Map<string, CallState>;
  steps: number;
  /** The model's failures since it last replied. */
  failures: EventData["model.failed"][];
  rejections: string[];
  reservation?: Reservation;
  usage: Usage;
  cause?: Cause;
  stopping?: EventData["turn.stopping"];
  ending?: Ending & { at: string };
  /** The first stored event whose hash did not hold when the turn was read back. */
  damagedSeq?: number;
}

const pending = (calls: ModelCall[]) => new Map(calls.map((call) => [call.callId, { call }]));

export function queuedState({ turnId, seq, at, data, hash }: Event<"turn.queued">): TurnState {
  return {
    id: turnId,
    request: data,
    createdAt: at,
    span: { queued: seq },
    hash,
    marks: hash.slice(0, MARK_LENGTH),
    calls: new Map(),
    steps: 0,
    failures: [],
    rejections: [],
    usage: NO_USAGE,
    cause: data.cause,
  };
}

/** What an event adds to the agent's ledger, and on which day. */
export interface Charge {
  at: string;
  amount: Tally;
}

/** A reservation is charged whole when made, so a crash that hides the real usage leaves it charged. */
function spend(state: TurnState, usage: Usage, at: string, holder: TurnState | CallState = state): Charge {
  const { reservation } = holder;
  const amount = reservation ? addUsage(usage, reservation.usage, -1) : usage;
  holder.reservation = undefined;
  state.usage = addUsage(state.usage, amount);
  return { at: reservation?.at ?? at, amount: { turns: 0, calls: 0, denials: 0, ...amount } };
}

/** The provider did work that it gave no count of, and may bill for more than it showed, so a reservation stands. */
function spendUncounted(state: TurnState, estimate: Usage, at: string): Charge {
  return spend(state, state.reservation?.usage ?? estimate, at);
}

export function applyEvent(state: TurnState, event: Event): Charge | undefined {
  state.hash = event.hash;
  state.marks += event.hash.slice(0, MARK_LENGTH);
  state.span.first ??= event.seq;
  state.span.last = event.seq;
  const { at } = event;
  switch (event.type) {
    case "turn.started": {
      const { call } = state.request;
      state.started = event.data;
      if (call && event.data.blocked === undefined) {
        state.calls = pending([{ callId: state.id.replace("turn", "call"), name: call.tool, input: call.input }]);
      }
      return { at, amount: { ...EMPTY_TALLY, turns: 1 } };
    }
    case "budget.reserved": {
      const { usage, forCallId = "" } = event.data;
      const holder = state.calls.get(forCallId) ?? state;
      holder.reservation = undefined;
      const charge = spend(state, usage, at, holder);
      holder.reservation = { usage, at };
      return charge;
    }
    case "model.responded":
      state.reply = event.data;
      state.calls = pending(event.data.calls);
      state.steps++;
      state.failures = [];
      return (event.data.estimated ? spendUncounted : spend)(state, event.data.usage, at);
    case "model.failed":
      state.failures.push(event.data);
      return (event.data.usage.inputTokens > 0 ? spendUncounted : spend)(state, event.data.usage, at);
    case "thread.compacted":
      state.failures = state.failures.filter(({ kind }) => kind === "overflow");
      return spend(state, event.data.usage, at);
    case "output.rejected":
      state.reply = undefined;
      state.rejections.push(event.data.problem);
      return undefined;
    case "tool.called":
    case "tool.returned":
    case "wait.opened":
    case "wait.resolved":
      return applyCallEvent(state, event);
    case "turn.stopping":
      state.stopping = event.data;
      return undefined;
    case "turn.completed":
    case "turn.failed":
    case "turn.cancelled":
      state.ending = event;
      return undefined;
    case "turn.queued":
      return undefined;
  }
}

/** Rebuilds a turn from its stored events, the first of which is `turn.queued`. */
export function replay(queued: Event<"turn.queued">, later: Event[]): TurnState {
  const state = queuedState(queued);
  if (chainHash("", queued) !== queued.hash) state.damagedSeq = queued.seq;
  for (const event of later) {
    if (chainHash(state.hash, event) !== event.hash) state.damagedSeq ??= event.seq;
    applyEvent(state, event);
  }
  return state;
}

function applyCallEvent(
  state: TurnState,
  event: Event<"tool.called" | "tool.returned" | "wait.opened" | "wait.resolved">,
): Charge | undefined {
  const call = state.calls.get(event.data.callId);
  if (call === undefined) return undefined;
  if (event.type === "tool.called") call.called = event.data;
  if (event.type === "wait.opened") call.wait = { opened: event };
  if (event.type === "wait.resolved" && call.wait) {
    call.wait.resolved = event.data;
    const cause = event.data.outcome === "answered" ? event.data.cause : undefined;
    if (cause && cause.depth > (state.cause?.depth ?? -1)) state.cause = cause;
  }
  if (event.type !== "tool.returned") return undefined;
  call.returned = event.data;
  const { usage, status } = event.data;
  const used = usage ?? (status === "unknown" ? call.reservation?.usage : undefined) ?? NO_USAGE;
  const { at, amount } = spend(state, used, event.at, call);
  return { at, amount: { ...amount, calls: 1, denials: status === "denied" ? 1 : 0 } };
}

export const isWaiting = (call: CallState): boolean => call.wait !== undefined && call.wait.resolved === undefined;

export function unansweredCalls(state: TurnState): CallState[] {
  return [...state.calls.values()].filter((call) => call.returned === undefined);
}

/** A turn is parked when nothing can move it but an answer from outside. */
export function isParked(state: TurnState): boolean {
  const unanswered = unansweredCalls(state);
  return unanswered.length > 0 && state.stopping === undefined && unanswered.every(isWaiting);
}

export function waitOf({ turnId, at, data }: Event<"wait.opened">, thread: { id: string; agentId: string }): Wait {
  const { waitId, decision: _decision, ...rest } = data;
  return { id: waitId, agentId: thread.agentId, threadId: thread.id, turnId, createdAt: at, ...rest };
}

export function openWaits(state: TurnState, thread: { id: string; agentId: string }): Wait[] {
  return [...state.calls.values()].flatMap(({ wait }) => (wait && !wait.resolved ? [waitOf(wait.opened, thread)] : []));
}

const END_STATUSES = { "turn.completed": "completed", "turn.failed": "failed", "turn.cancelled": "cancelled" } as const;

export function statusOf(state: TurnState): StoredTurn["status"] {
  if (state.ending) return END_STATUSES[state.ending.type];
  if (state.started === undefined) return "queued";
  return isParked(state) ? "waiting" : "running";
}

export function recordOf(state: TurnState, thread: { id: string; agentId: string }): StoredTurn {
  const { ending } = state;
  return {
    id: state.id,
    agentId: thread.agentId,
    threadId: thread.id,
    status: statusOf(state),
    trigger: state.request.trigger,
    output: ending?.type === "turn.completed" ? ending.data.output : null,
    ...(ending?.type === "turn.completed" && state.reply?.truncated && { truncated: true }),
    result: ending?.type === "turn.completed" ? (ending.data.result ?? null) : null,
    error: ending?.type === "turn.failed" ? ending.data.error : null,
    usage: state.usage,
    waits: openWaits(state, thread),
    metadata: state.request.metadata ?? {},
    createdAt: state.createdAt,
    endedAt: ending?.at,
    span: { ...state.span },
  };
}
