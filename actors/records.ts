/** The shapes that the data plane keeps and the API shows. Workers import only the types. */

import Type, { type Static } from "typebox";
import { TRIGGERS } from "../policy/snapshot.ts";

export const JsonObject = Type.Unsafe<Record<string, unknown>>({ type: "object" });

export const Usage = Type.Object({
  inputTokens: Type.Integer({ description: "Cached tokens included" }),
  outputTokens: Type.Integer(),
  cachedInputTokens: Type.Integer(),
  usd: Type.Number(),
});
export type Usage = Static<typeof Usage>;

/** What an agent did in some span of time. */
export const Tally = Type.Object({
  ...Usage.properties,
  turns: Type.Integer(),
  calls: Type.Integer(),
  denials: Type.Integer(),
});
export type Tally = Static<typeof Tally>;

export const Wait = Type.Object({
  id: Type.String(),
  kind: Type.Enum(["approval", "result", "timer", "feed"]),
  agentId: Type.String(),
  threadId: Type.String(),
  turnId: Type.String(),
  callId: Type.String(),
  tool: Type.String(),
  input: JsonObject,
  message: Type.String(),
  detail: Type.Optional(JsonObject),
  createdAt: Type.String(),
  expiresAt: Type.Union([Type.String(), Type.Null()]),
});
export type Wait = Static<typeof Wait>;

export const TurnError = Type.Object({
  code: Type.Enum([
    "agent_not_found",
    "blocked",
    "budget_exceeded",
    "context_overflow",
    "internal",
    "max_steps",
    "model_failed",
    "model_unpriced",
    "no_model",
    "output_invalid",
    "snapshot_invalid",
    "worker_crashed",
  ]),
  message: Type.String(),
});
export type TurnError = Static<typeof TurnError>;

export const Turn = Type.Object({
  id: Type.String(),
  agentId: Type.String(),
  threadId: Type.String(),
  status: Type.Enum(["queued", "running", "waiting", "completed", "failed", "cancelled"]),
  trigger: Type.Enum(TRIGGERS),
  output: Type.Union([Type.String(), Type.Null()], { description: "The final text" }),
  truncated: Type.Optional(Type.Literal(true, { description: "The output stops short, at the model's output cap" })),
  result: Type.Unknown({ description: "The value that fits the output schema, if there is one" }),
  error: Type.Union([TurnError, Type.Null()]),
  usage: Usage,
  waits: Type.Array(Wait, { description: "The open ones" }),
  blockedBy: Type.Optional(Type.Array(Type.String(), { description: "The waits that hold up this queued turn" })),
  metadata: JsonObject,
  createdAt: Type.String(),
  endedAt: Type.Optional(Type.String()),
});
export type Turn = Static<typeof Turn>;

export interface StoredTurn extends Turn {
  /** Where its events lie along the thread: one at `queued`, and the rest among those from `first` to `last`. */
  span: { queued: number; first?: number; last?: number };
  seal?: string;
}

export const EventSchema = Type.Object({
  seq: Type.Integer({ description: "Counts along the thread" }),
  turnId: Type.String(),
  type: Type.String(),
  at: Type.String(),
  data: JsonObject,
  hash: Type.String(),
});

export const Thread = Type.Object({
  id: Type.String(),
  agentId: Type.String(),
  subject: Type.Optional(Type.String()),
  attributes: Type.Optional(JsonObject),
  createdAt: Type.String(),
});
export type Thread = Static<typeof Thread>;

export interface StoredThread extends Thread {
  /** The agent-bound key that made it, which may reach no other thread. */
  keyId?: string;
  /** The turn that has been admitted and has not ended. */
  activeTurnId?: string;
  /** The digest of the last admitted turn's seal. */
  previousSeal?: string;
  /** Events before this one have been summarised, and are not read again. */
  transcriptFromSeq?: number;
  /** Fingerprints of the calls whose result was `unknown`. */
  doubts?: string[];
}
