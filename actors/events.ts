/** The journal's events, and the hash chain that joins those of one turn. */

import type { Decision } from "../policy/access.ts";
import { canonicalJson, sha256 } from "../policy/canonical-json.ts";
import type { Trigger } from "../policy/snapshot.ts";
import type { CallStatus, Message, ModelFailure, ModelReply, Part } from "./model-port.ts";
import type { TurnError, Usage, Wait } from "./records.ts";

export type Verdict = "allow" | "ask" | "block" | "deny";

/** `allowed` is the roles' answer alone; `verdict` takes in the tool's schema and the hooks as well. */
export interface CallDecision extends Decision {
  verdict: Verdict;
  /** The position in the profile of the hook that blocked, asked or failed. */
  hook?: number;
  /** A hook replaced the model's input. */
  rewritten?: true;
  /** The input was unusable, which the model reads as an error and not as a denial. */
  invalid?: true;
}

export interface TurnRequest {
  trigger: Trigger;
  input: Part[];
  /** Messages that come before the input, from a client that keeps its own transcript. */
  history?: Message[];
  /** Makes this one call in place of asking a model, and ends with its result. */
  call?: { tool: string; input: Record<string, unknown> };
  outputSchema?: Record<string, unknown>;
  metadata?: Record<string, unknown>;
  /** The chain of feed messages that led here, which bounds loops. */
  cause?: Cause;
}

export interface Cause {
  root: string;
  depth: number;
}

export type Answer =
  | { outcome: "approved" | "denied"; decision: "approve" | "deny"; reason?: string }
  | { outcome: "answered"; result: unknown; images?: EventData["tool.returned"]["images"]; cause?: Cause }
  | { outcome: "expired" | "cancelled" };

export interface Author {
  /** Whom the caller named, or else the caller. */
  by: string;
  /** The authenticated caller: `operator`, `key:NAME` or `writ`. */
  caller: string;
}

export interface EventData {
  "turn.queued": TurnRequest;
  "turn.started": { snapshot: string; queuedSeq: number; notes?: string[]; blocked?: string };
  /** For a tool call, or else for the next request to the model. */
  "budget.reserved": { usage: Usage; forCallId?: string };
  "model.responded": Omit<ModelReply, "usage"> & { usage: Usage; estimated?: true };
  /** `requestTokens` is the estimated size of the request, which after an overflow is known not to fit. */
  "model.failed": Omit<ModelFailure, "usage"> & { usage: Usage; requestTokens: number };
  "output.rejected": { problem: string };
  "thread.compacted": { summary: string; keptFromSeq: number; usage: Usage };
  "tool.called": { callId: string; tool: string; input: Record<string, unknown>; decision: CallDecision };
  "tool.returned": {
    callId: string;
    tool: string;
    status: CallStatus;
    output: unknown;
    images?: Extract<Part, { type: "image" }>[];
    /** Says which of the tool's images were left out, and why. */
    omitted?: string;
    /** The path of the artifact that holds the whole of an output that was cut short. */
    artifact?: string;
    /** The version of the toolset's code that ran. */
    version?: string;
    usage?: Usage;
  };
  "wait.opened": Omit<Wait, "id" | "agentId" | "threadId" | "turnId" | "createdAt"> & {
    waitId: string;
    /** For an approval, the decision that asked for it. */
    decision?: CallDecision;
  };
  "wait.resolved": { waitId: string; callId: string } & Answer & Author;
  /** The turn is to end as cancelled or, given an error, as failed, once each call has its result. */
  "turn.stopping": Author & { reason: string; error?: TurnError };
  "turn.completed": { output: string; result?: unknown };
  "turn.failed": { error: TurnError };
  "turn.cancelled": Author & { reason: string };
}

export type EventType = keyof EventData;

export type Draft<Type extends EventType = EventType> = { [T in Type]: { type: T; data: EventData[T] } }[Type];

export type Event<Type extends EventType = EventType> = Draft<Type> & {
  seq: number;
  turnId: string;
  at: string;
  hash: string;
};

export type Ending = Draft<"turn.completed" | "turn.failed" | "turn.cancelled">;

export function isEnding(draft: Draft): draft is Ending {
  return draft.type === "turn.completed" || draft.type === "turn.failed" || draft.type === "turn.cancelled";
}

export function failure(code: TurnError["code"], message: string): Draft<"turn.failed"> {
  return { type: "turn.failed", data: { error: { code, message } } };
}

/** An event's hash covers the one before it in its turn; the first follows the empty string. */
export function chainHash(previousHash: string, { seq, turnId, type, at, data }: Omit<Event, "hash">): string {
  return sha256(previousHash + canonicalJson({ at, data, seq, turnId, type }), "base64url");
}
