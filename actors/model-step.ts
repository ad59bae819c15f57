/** One request to the turn's model: for its next reply or, when the transcript is too long, for a summary first. */

import type { FrozenModel } from "../policy/model-entry.ts";
import { scriptSummary, shorten, summaryRequest } from "./compaction.ts";
import { DEFAULT_OUTPUT_TOKENS, type Piece, pieceToSummarise, tokensIn, transcriptTokens } from "./context-window.ts";
import { type Draft, type EventData, failure } from "./events.ts";
import type { ModelFailure, ModelReply, ModelRequest } from "./model-port.ts";
import { withReservation } from "./reservation.ts";
import { toolboxOf } from "./toolbox.ts";
import { sizeOf, type Transcript } from "./transcript.ts";
import { type AdmittedTurn, record } from "./turn.ts";
import type { TurnState } from "./turn-state.ts";
import { NO_USAGE, priced } from "./usage.ts";

const MAX_ATTEMPTS = 4;
const MAX_OVERFLOWS = 8;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 60_000;
/** What a provider may add around the messages and the tools. */
const FRAMING_TOKENS = 512;
const EMPTY_SUMMARY = "The model gave an empty summary";

interface Question {
  request: ModelRequest;
  tokens: number;
  bytes: number;
  /** Whether a shorter transcript could be made, should this one overflow. */
  reducible: boolean;
  onDelta?: (text: string) => void;
  answered(reply: ModelReply): Draft;
}

export async function askModel(turn: AdmittedTurn): Promise<void> {
  const { model, budget, profile } = turn.snapshot.config;
  if (model === null) {
    const message = `No model in the catalog matches the selectors of profile ${profile.name}. Add one, or edit them.`;
    return record(turn, [failure("no_model", message)]);
  }
  const transcript = await turn.thread.transcript();
  const piece = pieceToSummarise(turn, transcript);
  if (piece && model.api === "script") {
    return record(turn, [compacted(transcript, piece, scriptSummary(transcript.summary), NO_USAGE)]);
  }
  const question = piece ? summaryQuestion(turn, model, transcript, piece) : replyQuestion(turn, model, transcript);
  if (!budget?.hard || model.api === "script") return attempt(turn, model, question);

  // No token is shorter than a byte, and the provider is held to the cap, so this is a true bound.
  const outputTokens = question.request.maxOutputTokens ?? model.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS;
  const inputTokens = question.bytes + FRAMING_TOKENS;
  const cacheWriteTokens = (model.price?.cacheWrite ?? 0) > (model.price?.input ?? 0) ? inputTokens : 0;
  const capped = { ...question, request: { ...question.request, maxOutputTokens: outputTokens } };
  const worst = priced({ inputTokens, outputTokens, cacheWriteTokens }, model.price);
  return withReservation(turn, worst, () => attempt(turn, model, capped));
}

function replyQuestion(turn: AdmittedTurn, model: FrozenModel, transcript: Transcript): Question {
  const { config, claims } = turn.snapshot;
  const { offered, prefixBytes } = toolboxOf(config);
  const outputSchema = turn.state.request.outputSchema ?? config.outputSchema;
  return {
    request: { system: config.systemPrompt, messages: transcript.messages, tools: offered, outputSchema },
    tokens: tokensIn(prefixBytes) + transcriptTokens(turn, transcript),
    bytes: prefixBytes + transcript.bytes + (outputSchema ? 2 * Buffer.byteLength(JSON.stringify(outputSchema)) : 0),
    reducible: transcript.passages.length > 1,
    onDelta: turn.runtime.ports.deltas(claims.threadId, claims.turnId),
    answered: ({ usage, ...reply }) => ({
      type: "model.responded",
      data: { usage: priced(usage, model.price), estimated: usage.estimated, ...reply },
    }),
  };
}

function summaryQuestion(turn: AdmittedTurn, model: FrozenModel, transcript: Transcript, piece: Piece): Question {
  // A model that reasons can use up a summary's cap before it writes a word. It then gets the cap of any other reply.
  const starved = turn.state.failures.some(({ message }) => message === EMPTY_SUMMARY);
  const request = summaryRequest(transcript.summary, piece, starved ? undefined : piece.summaryTokens);
  const bytes = request.messages.reduce((sum, message) => sum + sizeOf(message), Buffer.byteLength(request.system));
  return {
    request,
    tokens: tokensIn(bytes),
    bytes,
    reducible: true,
    answered: ({ text, usage }) => {
      const cost = priced(usage, model.price);
      if (text.trim() !== "") return compacted(transcript, piece, shorten(text, piece.summaryBytes), cost);
      return {
        type: "model.failed",
        data: { kind: "transient", message: EMPTY_SUMMARY, usage: cost, requestTokens: 0 },
      };
    },
  };
}

function compacted({ passages }: Transcript, piece: Piece, summary: string, usage: typeof NO_USAGE): Draft {
  const keptFromSeq = passages[piece.passages.length]?.seq ?? (passages.at(-1)?.seq ?? 0) + 1;
  return { type: "thread.compacted", data: { summary, keptFromSeq, usage } };
}

async function attempt(turn: AdmittedTurn, model: FrozenModel, question: Question): Promise<void> {
  const { ports } = turn.runtime;
  const options = { signal: turn.abort.signal, onDelta: question.onDelta };
  const outcome = await ports.model.respond(turn.snapshot, question.request, options);
  const failed = ({ usage, ...rest }: ModelFailure): Draft => ({
    type: "model.failed",
    data: { ...rest, usage: priced(usage, model.price), requestTokens: question.tokens },
  });
  const draft = "failure" in outcome ? failed(outcome.failure) : question.answered(outcome.reply);
  if (draft.type !== "model.failed" || turn.state.stopping) return record(turn, [draft]);

  const { kind, message } = draft.data;
  if (mayRetry(turn.state, draft.data) && (kind !== "overflow" || question.reducible)) return record(turn, [draft]);
  if (kind === "overflow") {
    return record(turn, [draft, failure("context_overflow", `The input does not fit ${model.name}: ${message}`)]);
  }
  ports.admission.passOver(turn.snapshot.claims.workspaceId, model.name);
  record(turn, [draft, failure("model_failed", `Model ${model.name} failed: ${message}`)]);
}

function mayRetry({ failures }: TurnState, { kind, retryAfterMs = 0 }: EventData["model.failed"]): boolean {
  const attempts = failures.filter((earlier) => earlier.kind === kind).length + 1;
  if (kind === "overflow") return attempts < MAX_OVERFLOWS;
  return kind === "transient" && attempts < MAX_ATTEMPTS && retryAfterMs <= MAX_RETRY_MS;
}

/** The pause before the next attempt doubles each time. Its jitter comes from the hash, so a replay repeats it. */
export function retryDelayMs({ failures, hash }: TurnState): number {
  const jitter = 0.5 + (Buffer.from(hash, "base64url")[0] ?? 0) / 256;
  return failures.at(-1)?.retryAfterMs ?? FIRST_RETRY_MS * 2 ** (failures.length - 1) * jitter;
}
