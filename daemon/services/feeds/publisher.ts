/** Appends messages to feeds, in one order, and refuses those that would keep a loop going. */

import type { Cause } from "../../../actors/events.ts";
import { newId } from "../../../actors/ids.ts";
import { sha256 } from "../../../policy/canonical-json.ts";
import type { Control } from "../../control/control.ts";
import { feeds } from "../../control/kinds/feeds.ts";
import { WritError } from "../../errors.ts";
import type { Limits } from "../../settings.ts";
import type { DueEntry } from "../../store/due.ts";
import { type FeedAddress, feedKeys } from "../../store/feed-keys.ts";
import { dueKey } from "../../store/keys.ts";
import type { Store, Write } from "../../store/store.ts";
import { type FeedMessage, readMessage, readSpan, type StoredMessage, subjectWrites } from "./message.ts";

/** A chain that outlasts this is too slow to be a runaway, and its depth still ends it. */
const ROOT_COUNTED_MS = 7 * 86_400_000;

export interface Publication extends Pick<StoredMessage, "publisher" | "agentId" | "turnId" | "event" | "data"> {
  subjectDigest?: string;
  /** What led an agent to publish. */
  cause?: Cause;
  /** A repeat of the key gives the first message: for as long as the feed holds that, or only `withinMs` of it. */
  once?: { key: string; withinMs?: number };
  /** Writes that land with the message. */
  alongside?(message: FeedMessage): Write[];
}

export interface PublisherNeeds {
  store: Store;
  control: Pick<Control, "consistently">;
  limits: Pick<Limits, "feedDepth" | "feedPublishesPerRoot">;
  now(): number;
}

export function createPublisher(
  { store, control, limits, now }: PublisherNeeds,
  published: (feed: FeedAddress, message: FeedMessage, isOldest: boolean) => void,
) {
  async function countAgainst({ root, depth }: Cause, workspaceId: string): Promise<Write[]> {
    const loop = "Agents may be answering one another in a loop, so this was not published";
    if (depth >= limits.feedDepth) {
      const chain = `A chain of ${depth} feed messages, begun by ${root}, led to this turn (limits.feedDepth)`;
      throw new WritError("limit_reached", `${chain}. ${loop}.`);
    }
    const key = feedKeys.roots(workspaceId) + root;
    const count = Number((await store.get(key)) ?? 0);
    if (count >= limits.feedPublishesPerRoot) {
      const tree = `${root} has already led to ${count} feed messages (limits.feedPublishesPerRoot)`;
      throw new WritError("limit_reached", `${tree}. ${loop}.`);
    }
    const expiry: Write[] = [[dueKey(now() + ROOT_COUNTED_MS, "feedRoot", root), JSON.stringify(key)]];
    return [[key, String(count + 1)], ...(count === 0 ? expiry : [])];
  }

  async function earlier(feed: FeedAddress, onceKey: string, withinMs = Infinity) {
    const seq = await store.get(onceKey);
    const message = seq === undefined ? undefined : await readMessage(store, feed, Number(seq));
    return message && now() - Date.parse(message.at) < withinMs ? message : undefined;
  }

  async function append(feed: FeedAddress, { cause, once, alongside, ...fields }: Publication) {
    const onceKey = once && feedKeys.idempotency(feed) + sha256(once.key, "base64url");
    const original = onceKey && (await earlier(feed, onceKey, once.withinMs));
    if (original) return { message: original, duplicate: true };
    const counted = cause ? await countAgainst(cause, feed.workspaceId) : [];
    const { first, last } = await readSpan(store, feed);
    const [id, seq, at] = [newId("msg"), last + 1, new Date(now()).toISOString()];
    const chain = { root: cause?.root ?? id, depth: (cause?.depth ?? 0) + 1 };
    const message: StoredMessage = { id, feedId: feed.feedId, seq, at, ...chain, ...fields, onceKey };
    store.stage([
      [feedKeys.message(feed, seq), JSON.stringify(message)],
      [feedKeys.span(feed), JSON.stringify({ first, last: seq })],
      ...(onceKey ? [[onceKey, String(seq)] as const] : []),
      ...counted,
      ...subjectWrites(feed.workspaceId, message, ""),
      ...(alongside?.(message) ?? []),
    ]);
    published(feed, message, seq === first);
    return { message, duplicate: false };
  }

  return {
    /** The message is staged, and not yet on disk. Whatever it causes is staged after it. */
    publish: (feed: FeedAddress, publication: Publication) =>
      control.consistently(feed.workspaceId, async (records) => {
        await records.get(feeds, feed.feedId);
        return append(feed, publication);
      }),

    /** The handler of the due index's `feedRoot` entries. */
    forgetRoot: async ({ key, value }: DueEntry<string>) =>
      store.stage([
        [key, null],
        [value, null],
      ]),
  };
}
