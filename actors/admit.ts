/** Takes a turn up: admits a new one, or checks again the snapshot of one that is resumed. */

import { contextOf, type VerifiedSnapshot, verifySnapshot } from "../policy/snapshot.ts";
import { type Draft, type EventData, failure } from "./events.ts";
import { firstFiring, hooksFor, valueOf } from "./hooks.ts";
import { exhaustion } from "./ledger.ts";
import { toolboxOf } from "./toolbox.ts";
import { outputText, textOf } from "./transcript.ts";
import { record, stopWithError, type Turn } from "./turn.ts";

export async function takeUp(turn: Turn): Promise<void> {
  const { state } = turn;
  if (state.damagedSeq !== undefined) {
    return refuseSnapshot(turn, `event ${state.damagedSeq} has been altered in the store`);
  }
  if (state.started) turn.snapshot = await verify(turn, state.started.snapshot);
  else await admit(turn);
}

function refuseSnapshot(turn: Turn, problem: string): undefined {
  stopWithError(turn, { code: "snapshot_invalid", message: `The turn's snapshot cannot be trusted: ${problem}.` });
}

async function verify(turn: Turn, jws: string): Promise<VerifiedSnapshot | undefined> {
  const { keys, journal } = turn.runtime.ports;
  const result = await verifySnapshot(jws, keys.check, (claims) => journal.config(claims));
  if ("problem" in result) return refuseSnapshot(turn, result.problem);
  const { turnId, threadId, agentId } = result.snapshot.claims;
  const { address } = turn.thread;
  if (turnId === turn.state.id && threadId === address.threadId && agentId === address.agentId) return result.snapshot;
  return refuseSnapshot(turn, "it was signed for another turn");
}

async function admit(turn: Turn): Promise<void> {
  const { state, thread, runtime } = turn;
  const { subject, attributes, previousSeal } = thread.record;
  const { trigger } = state.request;
  const request = { turnId: state.id, trigger, subject, attributes, previousSeal, ...thread.address };
  const admission = await runtime.ports.admission.admit(request);
  if ("error" in admission) return stopWithError(turn, admission.error);
  const snapshot = await verify(turn, admission.jws);
  if (snapshot === undefined) return;
  const opening = snapshot.config.hooks.length > 0 ? await runStartHooks(turn, snapshot) : {};
  if (state.ending || runtime.draining) return;
  turn.snapshot = snapshot;

  // Nothing is awaited between this check and the charge for the turn, so turns admitted together cannot overspend.
  const spent = exhaustion(thread.books.ledger, snapshot.config.budget, runtime.ports.clock.now());
  if (spent !== undefined) return record(turn, [failure("budget_exceeded", spent)]);
  const drafts: Draft[] = [
    { type: "turn.started", data: { snapshot: admission.jws, queuedSeq: state.span.queued, ...opening } },
  ];
  if (opening.blocked !== undefined) drafts.push(failure("blocked", opening.blocked));
  record(turn, drafts);
}

type Opening = Pick<EventData["turn.started"], "notes" | "blocked">;

async function runStartHooks({ state, runtime }: Turn, snapshot: VerifiedSnapshot): Promise<Opening> {
  const { evaluate } = runtime.ports;
  const { hooks } = toolboxOf(snapshot.config);
  const scope = { ...contextOf(snapshot), input: state.request.call?.input ?? textOf(state.request.input) };
  const guard = await firstFiring(hooksFor(hooks, "turn.start", "block"), scope, evaluate);
  if (guard) return { blocked: guard.message ?? "A hook blocks this turn" };
  const notes: string[] = [];
  for (const hook of hooksFor(hooks, "turn.start", "note")) {
    const note = await valueOf(hook, scope, evaluate);
    // A note may carry an instruction that the operator relies on, so the turn does not go on without it.
    if (note && "error" in note) return { blocked: `The note of hook ${hook.index} failed: ${note.error}` };
    if (note?.value !== undefined) notes.push(outputText(note.value));
  }
  return notes.length > 0 ? { notes } : {};
}
