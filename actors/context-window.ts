/** How much of a transcript fits in a model's window, and what to summarise when too much is there. */

import { toolboxOf } from "./toolbox.ts";
import type { Passage, Transcript } from "./transcript.ts";
import type { AdmittedTurn } from "./turn.ts";

const DEFAULT_WINDOW_TOKENS = 128_000;
export const DEFAULT_OUTPUT_TOKENS = 4096;
const BYTES_PER_TOKEN = 4;

/** Shares of the room for messages: where summarising starts, what is kept whole, and what one summary takes in. */
const FULL = 0.8;
const KEPT = 0.25;
const PIECE = 0.5;
/** The share that a summary is asked to fit in, and the share at which it is cut. */
const SUMMARY = 0.2;
const LONGEST_SUMMARY = 0.3;
/** The share that the results of one step may take. */
const RESULTS = 0.4;

export const tokensIn = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN);

/** A request that overflowed shows that the window is smaller than it was, whatever the catalog says. */
function windowTokens({ snapshot, state }: AdmittedTurn): number {
  const overflows = state.failures.filter(({ kind }) => kind === "overflow").map(({ requestTokens }) => requestTokens);
  return Math.min(snapshot.config.model?.contextTokens ?? DEFAULT_WINDOW_TOKENS, ...overflows);
}

/** The window less the system prompt, the tools and the reply. */
function roomTokens(turn: AdmittedTurn): number {
  const { config } = turn.snapshot;
  const window = windowTokens(turn);
  const reply = Math.min(config.model?.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS, window / 4);
  return Math.max(window - reply - tokensIn(toolboxOf(config).prefixBytes), window / 8);
}

/** Some providers drop old messages and count only the rest, so their count can raise the estimate but not lower it. */
export function transcriptTokens({ snapshot }: AdmittedTurn, { bytes, measured }: Transcript): number {
  const prefix = tokensIn(toolboxOf(snapshot.config).prefixBytes);
  return Math.max(tokensIn(bytes), measured ? measured.tokens - prefix + tokensIn(bytes - measured.bytes) : 0);
}

/** The most that one result may show, so that a whole step's results leave room in the window. */
export function shownBytes(turn: AdmittedTurn): number {
  const share = (roomTokens(turn) * RESULTS * BYTES_PER_TOKEN) / turn.state.calls.size;
  return Math.floor(Math.min(turn.runtime.limits.shownOutputBytes, Math.max(share, 256)));
}

export interface Piece {
  passages: Passage[];
  /** A single passage may be larger than this, and is then shortened. */
  maxBytes: number;
  summaryTokens: number;
  summaryBytes: number;
}

/** The oldest passages that fit in one request for a summary, or nothing while the transcript has room. */
export function pieceToSummarise(turn: AdmittedTurn, transcript: Transcript): Piece | undefined {
  const room = roomTokens(turn);
  const tokens = transcriptTokens(turn, transcript);
  if (tokens <= room * FULL) return undefined;
  const roomBytes = (room * transcript.bytes) / tokens;
  const { passages } = transcript;

  // The model must see the input that it is answering in full, however long.
  let kept = passages.at(-1)?.messages.at(-1)?.role === "user" ? passages.length - 1 : passages.length;
  let keptBytes = passages[kept]?.bytes ?? 0;
  while (kept > 0 && (keptBytes += passages[kept - 1]?.bytes ?? 0) <= roomBytes * KEPT) kept--;
  if (kept === 0) return undefined;

  const maxBytes = Math.floor(roomBytes * PIECE);
  let bytes = 0;
  const piece = passages.slice(0, kept).filter((passage, index) => (bytes += passage.bytes) <= maxBytes || index === 0);
  const cap = Math.min(turn.snapshot.config.model?.maxOutputTokens ?? Infinity, DEFAULT_OUTPUT_TOKENS);
  const summaryTokens = Math.ceil(Math.min(room * SUMMARY, cap));
  return { passages: piece, maxBytes, summaryTokens, summaryBytes: Math.floor(roomBytes * LONGEST_SUMMARY) };
}
