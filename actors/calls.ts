/** Moves one call as far as it can go: decided, approved, recorded, run and answered. */

import { contextOf } from "../policy/snapshot.ts";
import { cutShort, fingerprint, giveResult, present, type Result } from "./call-result.ts";
import { shownBytes } from "./context-window.ts";
import type { Draft, EventData } from "./events.ts";
import { FINDER, findTools } from "./finder.ts";
import { newId } from "./ids.ts";
import { reservationFor } from "./image-cost.ts";
import { decideByRoles, type Judgement, judge } from "./judge.ts";
import type { ActionOutcome } from "./ports.ts";
import { withReservation } from "./reservation.ts";
import { toolboxOf } from "./toolbox.ts";
import { type AdmittedTurn, DAEMON, record, type Turn } from "./turn.ts";
import { type CallState, isWaiting } from "./turn-state.ts";

export const DOUBT_MS = 24 * 60 * 60 * 1000;

type Called = EventData["tool.called"];

/** Picks the call up wherever its events left it, so a resumed call takes the same path as a new one. */
export async function advanceCall(turn: AdmittedTurn, call: CallState): Promise<void> {
  const { called, wait } = call;
  if (called === undefined) return wait?.resolved ? followApproval(turn, call) : decide(turn, call);
  if (wait?.resolved && wait.opened.data.kind !== "approval") return followAnswer(turn, call, called, wait.resolved);
  const tool = toolboxOf(turn.snapshot.config).find(called.tool);
  const neverBegan = call.reservation === undefined && reservationFor(turn.snapshot.config, called) !== undefined;
  if (tool && (tool.local || tool.effect !== "write" || neverBegan)) return run(turn, call, called);
  giveResult(turn, call, cutShort(turn, called.tool, "The daemon was interrupted while this call was running"));
}

async function decide(turn: AdmittedTurn, call: CallState): Promise<void> {
  const { snapshot, runtime, state } = turn;
  const judgement = await judge(snapshot.config, contextOf(snapshot), call.call, runtime.ports.evaluate);
  if (state.stopping || runtime.draining) return;
  const { tool, input, timeoutSeconds = runtime.limits.approvalSeconds } = judgement;
  let { decision } = judgement;
  if (decision.allowed && decision.verdict !== "deny" && decision.verdict !== "block" && isInDoubt(turn, judgement)) {
    const reason = "This repeats a call whose result is unknown. Approve it only if that one did not happen";
    decision = { ...decision, verdict: "ask", reason };
  }
  const called = { callId: call.call.callId, tool, input, decision };
  if (decision.verdict === "ask") {
    return openWait(turn, called, { kind: "approval", message: decision.reason, seconds: timeoutSeconds });
  }
  const recorded: Draft = { type: "tool.called", data: called };
  if (decision.verdict !== "allow") {
    return giveResult(turn, call, { status: decision.invalid ? "error" : "denied", output: decision.reason }, [
      recorded,
    ]);
  }
  record(turn, [recorded]);
  return run(turn, call, called);
}

function isInDoubt({ thread, runtime }: Turn, call: Judgement): boolean {
  const { books, record } = thread;
  if (books.doubts.size === 0 && record.doubts === undefined) return false;
  const print = fingerprint(call);
  const sinceMs = runtime.ports.clock.now() - (books.doubts.get(print) ?? -Infinity);
  return sinceMs < DOUBT_MS || record.doubts?.includes(print) === true;
}

function openWait(turn: Turn, called: Called, wait: Omit<Extract<ActionOutcome, { status: "wait" }>, "status">): void {
  const { kind, message, seconds, detail } = wait;
  const { decision, ...subject } = called;
  const expiresAt = seconds === undefined ? null : new Date(turn.runtime.ports.clock.now() + seconds * 1000);
  const data = {
    waitId: newId("wait"),
    kind,
    ...subject,
    message,
    detail,
    expiresAt: expiresAt?.toISOString() ?? null,
  };
  record(turn, [{ type: "wait.opened", data: kind === "approval" ? { ...data, decision } : data }]);
}

/** The call that an approval was asked for: the input that the approver saw, and no other. */
function askedCall({ wait }: CallState): Called | undefined {
  if (wait?.opened.data.decision === undefined) return undefined;
  const { callId, tool, input, decision } = wait.opened.data;
  return { callId, tool, input, decision };
}

async function followApproval(turn: AdmittedTurn, call: CallState): Promise<void> {
  const [called, answer] = [askedCall(call), call.wait?.resolved];
  if (called === undefined || answer === undefined) throw new Error(`Call ${call.call.callId} has no approval`);
  const recorded: Draft = { type: "tool.called", data: called };
  if (answer.outcome === "approved") {
    record(turn, [recorded]);
    return run(turn, call, called);
  }
  const refusal =
    answer.outcome === "denied" ? `${answer.by} refused it${answer.reason ? `: ${answer.reason}` : ""}` : "";
  giveResult(turn, call, { status: "denied", output: refusal || "Nobody approved it in time" }, [recorded]);
}

async function followAnswer(turn: AdmittedTurn, call: CallState, called: Called, answer: EventData["wait.resolved"]) {
  const kind = call.wait?.opened.data.kind;
  let result: Result = cutShort(turn, called.tool, "No answer came in time");
  if (answer.outcome === "answered")
    result = await present(turn, called, { status: "ok", output: answer.result, images: answer.images });
  else if (kind === "timer") result = { status: "ok", output: { wokeAt: call.wait?.opened.data.expiresAt } };
  giveResult(turn, call, result);
}

async function run(turn: AdmittedTurn, call: CallState, called: Called): Promise<void> {
  const { snapshot, state } = turn;
  const { callId, tool, input } = called;
  const { config } = snapshot;
  // What was read back from the store is decided again, so only the signed snapshot can let a call through.
  if (!decideByRoles(config, contextOf(snapshot), tool, input).allowed) {
    return giveResult(turn, call, { status: "denied", output: "The turn's snapshot does not allow this call" });
  }
  if (tool === FINDER.id) {
    return giveResult(turn, call, await present(turn, called, { status: "ok", output: findTools(config, input) }));
  }
  const worst = reservationFor(config, called);
  if (worst === undefined) return dispatch(turn, call, called);
  const refuse = (output: string) => giveResult(turn, call, { status: "error", output });
  await withReservation(turn, worst, () => dispatch(turn, call, called), { callId, refuse });
  if (state.stopping && call.returned === undefined) giveResult(turn, call, NEVER_RAN);
}

async function dispatch(turn: AdmittedTurn, call: CallState, called: Called): Promise<void> {
  const { snapshot, runtime, state } = turn;
  const { callId, tool, input } = called;
  const recallOnly = state.stopping !== undefined;
  const local = toolboxOf(snapshot.config).find(tool)?.local;
  if (!local && state.stopping) return giveResult(turn, call, NEVER_RAN);
  const action = { callId, tool, input, cause: state.cause, recallOnly, shownBytes: shownBytes(turn) };
  const outcome = await runtime.ports.action.run(snapshot, action, turn.abort.signal);
  if (outcome.status === "wait")
    return state.stopping ? giveResult(turn, call, NEVER_RAN) : openWait(turn, called, outcome);
  if (outcome.status === "ok") return giveResult(turn, call, await present(turn, called, outcome));
  const { status, message, version, usage } = outcome;
  if (status === "interrupted") return giveResult(turn, call, { ...cutShort(turn, tool, message), version, usage });
  giveResult(
    turn,
    call,
    status === "cancelled" ? NEVER_RAN : await present(turn, called, { status, output: message, version, usage }),
  );
}

const NEVER_RAN: Result = { status: "cancelled", output: "The turn was stopped before this call ran" };

/** Gives its result to a call of a turn that is stopping, without starting anything. */
export async function abandonCall(turn: Turn, call: CallState): Promise<void> {
  const { called, wait } = call;
  const { snapshot } = turn;
  const closing: Draft[] = [];
  if (wait && isWaiting(call)) {
    const { by, caller } = turn.state.stopping ?? DAEMON;
    const { waitId, callId } = wait.opened.data;
    closing.push({ type: "wait.resolved", data: { waitId, callId, outcome: "cancelled", by, caller } });
  }
  if (called === undefined) {
    const asked = askedCall(call);
    return giveResult(turn, call, NEVER_RAN, asked ? [...closing, { type: "tool.called", data: asked }] : closing);
  }
  const settled = wait && wait.opened.data.kind !== "approval" ? wait.resolved : undefined;
  const local = snapshot && toolboxOf(snapshot.config).find(called.tool)?.local;
  if (snapshot && closing.length === 0 && (settled || local)) return advanceCall({ ...turn, snapshot }, call);
  giveResult(turn, call, cutShort(turn, called.tool, "The turn was stopped while this call was under way"), closing);
}
