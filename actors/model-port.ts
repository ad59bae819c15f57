/** The neutral transcript, and the port through which a turn asks any model for its next reply. */

import type { VerifiedSnapshot } from "../policy/snapshot.ts";

/** An image is held in the blob store under its digest, so that the journal stays small. */
export type Part = { type: "text"; text: string } | { type: "image"; mediaType: string; sha256: string };

export const textPart = (text: string): Part => ({ type: "text", text });

export interface ModelCall {
  /** Our own id: unique, and made of letters, digits and underscores. */
  callId: string;
  /** The provider's id, which may be missing or repeated. It is kept only to be sent back. */
  providerId?: string;
  /** The tool's name as the model wrote it, legal or not. */
  name: string;
  /** Empty when the arguments were not a JSON object; `problem` then says why, and the call never runs. */
  input: Record<string, unknown>;
  problem?: string;
}

/** A reply's blocks in its provider's own form, sent back only to the same model after the same prefix. */
export interface NativeReply {
  model: string;
  prefixHash: string;
  blocks: unknown;
}

/**
 * A message is never changed once made, so a gateway may cache its wire form by identity. Each call of an assistant
 * message is followed at once by its tool message, in order. User messages may follow each other or a tool message.
 */
export type Message =
  | { role: "user"; content: Part[] }
  | { role: "assistant"; text: string; calls: ModelCall[]; native?: NativeReply }
  | { role: "tool"; callId: string; name: string; status: CallStatus; content: Part[] };

export type CallStatus = "ok" | "error" | "denied" | "cancelled" | "unknown";

export interface OfferedTool {
  /** Legal for every provider. */
  name: string;
  description: string;
  input: Record<string, unknown>;
}

export interface ModelRequest {
  system: string;
  messages: readonly Message[];
  /** At most 128. The same array is passed for as long as the frozen configuration is the same. */
  tools: readonly OfferedTool[];
  /** The final reply must be JSON that fits this. The turn checks it; the gateway only asks for it. */
  outputSchema?: Record<string, unknown>;
  /** A cap that the provider must be held to, in place of the catalog entry's. */
  maxOutputTokens?: number;
}

export interface ModelUsage {
  /** All input tokens, those read from and written to the provider's cache included. */
  inputTokens: number;
  outputTokens: number;
  cachedInputTokens?: number;
  cacheWriteTokens?: number;
  /** The provider reported no usage. */
  estimated?: true;
}

export interface ModelReply {
  text: string;
  calls: ModelCall[];
  native?: NativeReply;
  /** The text stopped at the output cap. A reply that was cut off holds no calls. */
  truncated?: true;
  /** It was cut off after it had begun a call, or before it had said anything, so it is no answer. */
  unfinished?: true;
  usage: ModelUsage;
}

export interface ModelFailure {
  /** `transient` is worth another attempt, `overflow` needs a shorter transcript, and `rejected` is final. */
  kind: "transient" | "overflow" | "rejected";
  /** Names the cause, and holds no secret. */
  message: string;
  retryAfterMs?: number;
  /** What the attempt used, reported or estimated. Absent when it certainly used nothing. */
  usage?: ModelUsage;
}

export type ModelOutcome = { reply: ModelReply } | { failure: ModelFailure };

export interface ModelOptions {
  signal: AbortSignal;
  /** Receives the reply's text as it arrives, with secrets removed. */
  onDelta?: (text: string) => void;
}

export interface ModelPort {
  /** Makes one attempt and never rejects. Retries belong to the turn, which budgets and records each one. */
  respond(snapshot: VerifiedSnapshot, request: ModelRequest, options: ModelOptions): Promise<ModelOutcome>;
}
