/** Finds recorded calls through the index, and reads what the index leaves to the journal. */

import Type, { type Static } from "typebox";
import type { Event, Verdict } from "../../../actors/events.ts";
import type { ThreadAddress } from "../../../actors/ports.ts";
import { JsonObject } from "../../../actors/records.ts";
import { matchesSelector, type Selector } from "../../../policy/selector.ts";
import { callsPrefix, type IndexedCall, indexedCall } from "../../store/call-index.ts";
import { keys, seqKey, timeKey } from "../../store/keys.ts";
import { type Reader, readJson } from "../../store/store.ts";
import { gatherOwnCalls } from "./own-calls.ts";

export const VERDICTS = ["allow", "ask", "block", "deny"] as const satisfies Verdict[];

const PAGE_ENTRIES = 1000;
const RARE_SHARE = 0.1;

export const RecordedCall = Type.Object({
  at: Type.String(),
  agentId: Type.String(),
  agentName: Type.String(),
  threadId: Type.String(),
  turnId: Type.String(),
  callId: Type.String(),
  seq: Type.Integer({ description: "Of its tool.called event, along the thread" }),
  tool: Type.String(),
  input: JsonObject,
  verdict: Type.Enum(VERDICTS),
  reason: Type.String(),
  approved: Type.Optional(Type.Boolean({ description: "For the verdict ask" })),
});
export type RecordedCall = Static<typeof RecordedCall>;

export interface CallFilter {
  workspaceId: string;
  verdicts?: readonly Verdict[];
  agentId?: string;
  tool?: Selector;
  since?: Date;
  until?: Date;
  /** Only calls that lie further back than this position. */
  before?: string;
}

export interface Stretch {
  calls: IndexedCall[];
  /** How many entries were looked at, and where the next stretch begins, if there is one. */
  scanned: number;
  next?: string;
}

const newestFirst = (left: IndexedCall, right: IndexedCall) => (left.position < right.position ? 1 : -1);
const boundOf = (time: Date | undefined) => time && timeKey(Math.max(0, time.getTime()));

const matcherOf =
  ({ agentId, tool }: CallFilter) =>
  (call: IndexedCall) =>
    call.agentId === (agentId ?? call.agentId) && (tool === undefined || matchesSelector(tool, call.tool));

/** Walks the index from the newest call back, merging the verdicts' ranges, and holds one page of each at a time. */
async function* walkIndex(reader: Reader, filter: CallFilter): AsyncGenerator<Stretch> {
  const { workspaceId, verdicts = VERDICTS } = filter;
  const [start] = [filter.before, boundOf(filter.until)].filter((bound) => bound !== undefined).sort();
  const range = { after: boundOf(filter.since), limit: PAGE_ENTRIES, reverse: true };
  const lanes = verdicts.map((verdict) => ({ verdict, held: [] as IndexedCall[], before: start, hasMore: true }));
  for (;;) {
    for (const lane of lanes.filter(({ held, hasMore }) => hasMore && held.length === 0)) {
      const { verdict, before } = lane;
      const page = await reader.range({ prefix: `${callsPrefix(workspaceId)}${verdict}/`, before, ...range });
      lane.held = page.map((entry) => indexedCall(verdict, entry));
      lane.before = page.at(-1)?.[0];
      lane.hasMore = page.length === PAGE_ENTRIES;
    }
    // Past the point to which every lane has been read, one of them may still have a newer call to give.
    const next = lanes
      .flatMap(({ hasMore, before }) => (hasMore && before) || [])
      .sort()
      .at(-1);
    const ready = lanes.flatMap(({ held }) => {
      const end = held.findIndex(({ position }) => position < (next ?? ""));
      return held.splice(0, end === -1 ? held.length : end);
    });
    yield { calls: ready.filter(matcherOf(filter)).sort(newestFirst), scanned: ready.length, next };
    if (next === undefined) return;
  }
}

/**
 * While one agent's calls prove rare in the index, its own journal is read alongside, page for page. Whichever ends first
 * gives the rest, so a search costs no more than the smaller of the workspace's history and the agent's, twice over.
 */
export async function* searchCalls(reader: Reader, filter: CallFilter): AsyncGenerator<Stretch> {
  const { workspaceId, agentId, verdicts = VERDICTS } = filter;
  const journal = agentId === undefined ? undefined : gatherOwnCalls(reader, { workspaceId, agentId });
  for await (const stretch of walkIndex(reader, filter)) {
    yield stretch;
    const { calls, scanned, next } = stretch;
    if (next === undefined || calls.length > scanned * RARE_SHARE) continue;
    const own: IndexedCall[] | undefined = (await journal?.next())?.value;
    if (own === undefined) continue;
    const since = boundOf(filter.since) ?? "";
    const rest = own.filter(
      ({ verdict, position }) => verdicts.includes(verdict) && since < position && position < next,
    );
    return yield { calls: rest.filter(matcherOf(filter)).sort(newestFirst), scanned: rest.length };
  }
}

export const threadOf = (workspaceId: string, { agentId, threadId }: IndexedCall): ThreadAddress => ({
  workspaceId,
  agentId,
  threadId,
});

/** Gives nothing for a call that has been erased since it was found. */
export const calledEvent = (reader: Reader, workspaceId: string, call: IndexedCall) =>
  readJson<Event<"tool.called">>(reader, keys.events(threadOf(workspaceId, call)) + seqKey(call.seq));

export function recordedCall(call: IndexedCall, event: Event<"tool.called">, agentName: string): RecordedCall {
  const { agentId, threadId, seq, verdict, refused } = call;
  const { at, turnId, data } = event;
  const { callId, tool, input, decision } = data;
  const approved = verdict === "ask" ? !refused : undefined;
  return {
    at,
    agentId,
    agentName,
    threadId,
    turnId,
    callId,
    seq,
    tool,
    input,
    verdict,
    reason: decision.reason,
    approved,
  };
}
