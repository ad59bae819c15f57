/** A turn that is under way: what its steps share, and how they record what happened. */

import { contextOf, type VerifiedSnapshot } from "../policy/snapshot.ts";
import type { Author, Draft, Event, EventData } from "./events.ts";
import { hooksFor } from "./hooks.ts";
import { newId } from "./ids.ts";
import type { DataPlaneLimits, Notice, Ports } from "./ports.ts";
import type { TurnError } from "./records.ts";
import type { Extras, Thread } from "./thread.ts";
import { toolboxOf } from "./toolbox.ts";
import { textOf } from "./transcript.ts";
import { recordOf, type TurnState, waitOf } from "./turn-state.ts";

/** What all the turns in one worker share. */
export interface Runtime {
  ports: Ports;
  limits: DataPlaneLimits;
  /** The daemon is shutting down, so nothing new begins. */
  draining: boolean;
}

export interface Turn {
  readonly runtime: Runtime;
  readonly thread: Thread;
  readonly state: TurnState;
  /** Aborted when the turn is told to stop. */
  readonly abort: AbortController;
  /** The calls that are being worked on at this moment. */
  readonly busyCalls: Map<string, Promise<void>>;
  /** Calls that hold a reservation against the agent's hard budget, across all its turns. */
  readonly reservations: Set<Promise<unknown>>;
  snapshot?: VerifiedSnapshot;
}

export type AdmittedTurn = Turn & { snapshot: VerifiedSnapshot };

export const DAEMON: Author = { by: "writ", caller: "writ" };

export function record(turn: Turn, drafts: Draft[], extras?: Extras): void {
  const notifies = turn.snapshot?.config.hooks.some((hook) => hook.do === "notify");
  turn.thread.append(turn.state, drafts, notifies ? { ...extras, notices: (event) => noticesOf(turn, event) } : extras);
}

/** The turn will end once each of its calls has a result. The first reason to stop is the one that stands. */
export function requestStop(thread: Thread, state: TurnState, why: EventData["turn.stopping"]): void {
  if (state.stopping || state.ending) return;
  thread.append(state, [state.started ? { type: "turn.stopping", data: why } : endingFor(why)]);
}

export function endingFor({ error, ...why }: EventData["turn.stopping"]): Draft {
  return error ? { type: "turn.failed", data: { error } } : { type: "turn.cancelled", data: why };
}

export function stopWithError(turn: Turn, error: TurnError): void {
  requestStop(turn.thread, turn.state, { ...DAEMON, reason: error.message, error });
  turn.abort.abort();
}

function momentOf({ state, thread }: Turn, event: Event) {
  const input = state.request.call?.input ?? textOf(state.request.input);
  switch (event.type) {
    case "turn.started":
      return { on: "turn.start", facts: { input } } as const;
    case "wait.opened": {
      const wait = waitOf(event, thread.record);
      return { on: "wait.open", facts: { tool: wait.tool, input: wait.input, wait } } as const;
    }
    case "turn.completed":
    case "turn.failed":
    case "turn.cancelled": {
      const { status, output, result, error, usage } = recordOf(state, thread.record);
      return { on: "turn.end", facts: { input, output, status, result, error, usage } } as const;
    }
    default:
      return undefined;
  }
}

function noticesOf(turn: Turn, event: Event): Notice[] {
  const { snapshot } = turn;
  const moment = momentOf(turn, event);
  if (moment === undefined || snapshot === undefined) return [];
  const { on, facts } = moment;
  return hooksFor(toolboxOf(snapshot.config).hooks, on, "notify")
    .filter((hook) => hook.concerns({ ...contextOf(snapshot), ...facts }))
    .map((hook) => ({ id: newId("msg"), hook: hook.index, claims: snapshot.claims, at: event.at, facts }));
}
