/** The journal port over the store: a thread's log, and the indexes that its events imply. */

import type { Event } from "../../actors/events.ts";
import type { Change, JournalPort, ThreadAddress } from "../../actors/ports.ts";
import type { StoredThread, StoredTurn, Wait } from "../../actors/records.ts";
import { waitOf } from "../../actors/turn-state.ts";
import { callWrite } from "./call-index.ts";
import type { Configs } from "./configs.ts";
import { feedKeys } from "./feed-keys.ts";
import { addressKey, dueKey, keys, seqKey } from "./keys.ts";
import { ownIndexWrites, visible } from "./own-index.ts";
import { pages, type Reader, readJson, type Write, type Writer } from "./store.ts";
import { turnsPrefix } from "./turn-index.ts";

/** A closed wait also says how it closed. */
export type StoredWait = Wait & { resolution?: Event<"wait.resolved">["data"] & { at: string } };

export function threadWrites(address: ThreadAddress, thread: StoredThread): Write[] {
  const writes: Write[] = [[keys.threads(address) + thread.id, JSON.stringify(thread)]];
  const { subject, keyId } = thread;
  if (subject !== undefined) writes.push([keys.subjectThreads({ ...address, subject }) + thread.id, ""]);
  if (keyId !== undefined) writes.push([keys.keyThreads(address, keyId) + thread.id, ""]);
  if (subject !== undefined && keyId !== undefined)
    writes.push([visible.subjectThreads({ ...address, subject }, keyId) + thread.id, ""]);
  return writes;
}

/** The entries that exist for as long as a wait is open. */
function openWaitWrites(address: ThreadAddress, wait: Wait, open: boolean): Write[] {
  const writes: Write[] = [
    [keys.inbox(address.workspaceId) + wait.id, open ? addressKey(address) : null],
    [keys.openWaits(address) + wait.id, open ? address.threadId : null],
  ];
  if (wait.expiresAt !== null) {
    writes.push([dueKey(Date.parse(wait.expiresAt), "wait", wait.id), open ? JSON.stringify(address) : null]);
  }
  if (wait.kind === "feed") {
    const feed = { workspaceId: address.workspaceId, feedId: String(wait.detail?.feedId) };
    writes.push([feedKeys.listeners(feed) + wait.id, open ? JSON.stringify(address) : null]);
  }
  return writes;
}

function impliedWrites(address: ThreadAddress, event: Event, change: Change): Write[] {
  switch (event.type) {
    case "turn.queued":
      return [
        [`${keys.queue}${addressKey(address)}/${seqKey(event.seq)}`, event.turnId],
        [keys.turnThreads(address) + event.turnId, address.threadId],
        [turnsPrefix(address.workspaceId) + event.turnId, addressKey(address)],
      ];
    case "tool.called":
      return [callWrite(address, event, change.events)];
    case "tool.returned":
      return event.data.tool.startsWith("tool:builtin:") ? [[keys.outcomes(address) + event.data.callId, null]] : [];
    case "wait.opened": {
      const wait = waitOf(event, { id: address.threadId, agentId: address.agentId });
      return [
        [keys.waits(address) + wait.id, JSON.stringify(wait)],
        [keys.waitThreads(address) + wait.id, address.threadId],
        ...openWaitWrites(address, wait, true),
      ];
    }
    case "wait.resolved": {
      const wait = change.closedWaits?.find(({ id }) => id === event.data.waitId);
      if (wait === undefined) return [];
      const closed: StoredWait = { ...wait, resolution: { ...event.data, at: event.at } };
      return [[keys.waits(address) + wait.id, JSON.stringify(closed)], ...openWaitWrites(address, wait, false)];
    }
    default:
      return [];
  }
}

function writesOf(address: ThreadAddress, change: Change): Write[] {
  const { thread, turn, dequeuedSeq, runnable, doubt, answeredBy } = change;
  const writes: Write[] = thread ? threadWrites(address, thread) : [];
  for (const event of change.events) {
    writes.push(
      [keys.events(address) + seqKey(event.seq), JSON.stringify(event)],
      ...impliedWrites(address, event, change),
    );
    if (doubt !== undefined) writes.push([keys.doubts(address) + doubt, String(Date.parse(event.at))]);
    if (answeredBy !== undefined) writes.push([keys.answers(address) + answeredBy, event.turnId]);
  }
  writes.push(...ownIndexWrites(address, change));
  if (turn) writes.push([keys.turns(address) + turn.id, JSON.stringify(turn)]);
  if (dequeuedSeq !== undefined) writes.push([`${keys.queue}${addressKey(address)}/${seqKey(dequeuedSeq)}`, null]);
  if (runnable !== undefined) writes.push([keys.work + addressKey(address), runnable ? "" : null]);
  for (const [span, tally] of change.tallies ?? []) writes.push([keys.tallies(address) + span, JSON.stringify(tally)]);
  for (const notice of change.notices ?? []) {
    writes.push([keys.notices(address) + notice.id, JSON.stringify(notice)]);
    const due = dueKey(Date.parse(notice.at), "notice", notice.id);
    writes.push([due, JSON.stringify({ address, attempts: 0 })], [keys.links(address) + due, ""]);
  }
  return change.rider ? writes.concat(change.rider) : writes;
}

export async function readEvents(reader: Reader, address: ThreadAddress, firstSeq: number, lastSeq?: number) {
  const prefix = keys.events(address);
  if (firstSeq === lastSeq)
    return [await readJson<Event>(reader, prefix + seqKey(firstSeq))].flatMap((event) => event ?? []);
  const events: Event[] = [];
  const before = lastSeq === undefined ? undefined : seqKey(lastSeq + 1);
  for await (const page of pages(reader, { prefix, after: seqKey(firstSeq - 1), before })) {
    for (const [, value] of page) events.push(JSON.parse(value));
    if (events.at(-1)?.seq === lastSeq) break;
  }
  return events;
}

export async function readPosted(reader: Reader, address: ThreadAddress, postId: string): Promise<string | undefined> {
  return (await reader.get(keys.turnThreads(address) + postId)) ? postId : reader.get(keys.answers(address) + postId);
}

export function createJournal(store: Writer, configs: Configs): JournalPort {
  return {
    commit(address, change) {
      store.stage(writesOf(address, change));
      // Someone is likely to be waiting for a turn that has ended or parked, so its batch leaves without lingering.
      if (change.turn && change.turn.status !== "queued" && change.turn.status !== "running") store.hurry();
    },
    sync: () => store.flush(),

    async agent(address, month, sinceMs) {
      const prefix = keys.tallies(address);
      const [days, total, doubts] = await Promise.all([
        store.range({ prefix, after: month, before: "total" }),
        store.get(`${prefix}total`),
        store.range({ prefix: keys.doubts(address) }),
      ]);
      const stale = doubts.filter(([, atMs]) => Number(atMs) < sinceMs);
      if (stale.length > 0) store.stage(stale.map(([print]) => [keys.doubts(address) + print, null]));
      if (total !== undefined) days.push(["total", total]);
      return {
        tallies: days.map(([span, tally]) => [span, JSON.parse(tally)]),
        doubts: doubts.map(([print, atMs]) => [print, Number(atMs)]),
      };
    },

    async thread(address) {
      const [record, [last], queue] = await Promise.all([
        readJson<StoredThread>(store, keys.threads(address) + address.threadId),
        store.range({ prefix: keys.events(address), reverse: true, limit: 1, keysOnly: true }),
        store.range({ prefix: `${keys.queue}${addressKey(address)}/` }),
      ]);
      const turns = queue.map(([seq, turnId]) => ({ turnId, seq: Number(seq) }));
      return record && { record, lastSeq: Number(last?.[0] ?? 0), queue: turns };
    },

    turn: (address, turnId) => readJson<StoredTurn>(store, keys.turns(address) + turnId),
    posted: (address, postId) => readPosted(store, address, postId),
    events: (address, firstSeq, lastSeq) => readEvents(store, address, firstSeq, lastSeq),
    config: (claims) => configs.find(claims.workspaceId, claims.configSha256),
  };
}
