/** Deletes messages: those that have grown old, those of a subject that is erased, and all those of a feed that is gone. */

import type { AgentAddress } from "../../../actors/ports.ts";
import type { Control } from "../../control/control.ts";
import { feeds } from "../../control/kinds/feeds.ts";
import { ROOT, workspaces } from "../../control/kinds/workspaces.ts";
import type { DueEntry } from "../../store/due.ts";
import { type FeedAddress, feedKeys, feedPrefix } from "../../store/feed-keys.ts";
import { dueKey } from "../../store/keys.ts";
import { clear, pages, type Store, type Write } from "../../store/store.ts";
import type { Eraser } from "../threads/erasure.ts";
import { digestOf, type FeedMessage, readMessage, readSpan, subjectWrites } from "./message.ts";

const DELETED_AT_ONCE = 256;
/** Sweeps fall on whole seconds, so that two which were planned for one feed become one. */
const SWEEP_MS = 1000;

export interface RetentionNeeds {
  store: Store;
  control: Pick<Control, "records" | "consistently">;
  feedDays?: number;
  now(): number;
}

export function createRetention({ store, control, feedDays, now }: RetentionNeeds) {
  const expiryOf = ({ at }: FeedMessage) => Date.parse(at) + (feedDays ?? Infinity) * 86_400_000;

  function sweepFor(feed: FeedAddress, oldest: FeedMessage | undefined): Write[] {
    if (oldest === undefined || feedDays === undefined) return [];
    const atMs = Math.ceil(expiryOf(oldest) / SWEEP_MS) * SWEEP_MS;
    return [[dueKey(atMs, "trimFeed", feed.feedId), JSON.stringify(feed)]];
  }

  /** Gives whether more are old enough to go. */
  async function trimSome(feed: FeedAddress, done: Write): Promise<boolean> {
    const span = await readSpan(store, feed);
    const writes: Write[] = [];
    let first = span.first;
    let oldest = await readMessage(store, feed, first);
    while (oldest && expiryOf(oldest) <= now() && first - span.first < DELETED_AT_ONCE) {
      const { onceKey } = oldest;
      writes.push([feedKeys.message(feed, first), null], ...subjectWrites(feed.workspaceId, oldest, null));
      if (onceKey !== undefined && (await store.get(onceKey)) === String(first)) writes.push([onceKey, null]);
      oldest = await readMessage(store, feed, ++first);
    }
    if (first > span.first) writes.push([feedKeys.span(feed), JSON.stringify({ ...span, first })]);
    const more = oldest !== undefined && expiryOf(oldest) <= now();
    store.stage(more ? writes : [...writes, done, ...sweepFor(feed, oldest)]);
    return more;
  }

  /** Each message keeps its place with no data, so that the log has no gap. */
  async function blank(agent: AgentAddress, subjectDigest?: string): Promise<void> {
    const { workspaceId } = agent;
    const prefix = feedKeys.published(agent) + (subjectDigest === undefined ? "" : `${subjectDigest}/`);
    const touched = new Set<string>();
    for await (const page of pages(store, { prefix, limit: DELETED_AT_ONCE })) {
      await control.consistently(workspaceId, async () => {
        for (const [key] of page) {
          const [feedId = "", seq] = key.split("/").slice(-2);
          const feed = { workspaceId, feedId };
          const message = await readMessage(store, feed, Number(seq));
          if (message === undefined) continue;
          const blanked = { ...message, data: null, erased: true, subjectDigest: undefined };
          store.stage([[feedKeys.message(feed, message.seq), JSON.stringify(blanked)]]);
          touched.add(feedKeys.messages(feed));
        }
      });
    }
    for (const messages of touched) await store.scrub(messages);
    await clear(store, prefix);
  }

  return {
    eraser: {
      subject: (owner) => blank(owner, digestOf(owner.subject)),
      agent: (agent) => blank(agent),
    } satisfies Eraser,

    plan: (feed: FeedAddress, oldest: FeedMessage | undefined) => store.stage(sweepFor(feed, oldest)),

    /** The handler of the due index's `trimFeed` entries. */
    async trim({ key, value: feed }: DueEntry<FeedAddress>): Promise<void> {
      while (await control.consistently(feed.workspaceId, () => trimSome(feed, [key, null]))) await store.flush();
    },

    async erase(feed: FeedAddress): Promise<void> {
      // Once the deletion lets go of the workspace, nothing more can be published.
      await control.consistently(feed.workspaceId, async () => {});
      await clear(store, feedPrefix(feed));
    },

    /** The setting may have changed since the sweeps were planned. */
    async start(): Promise<void> {
      for (const { id: workspaceId } of feedDays === undefined ? [] : await control.records(ROOT).all(workspaces)) {
        for (const { id: feedId } of await control.records(workspaceId).all(feeds)) {
          const feed = { workspaceId, feedId };
          await control.consistently(workspaceId, async () => {
            store.stage(sweepFor(feed, await readMessage(store, feed, (await readSpan(store, feed)).first)));
          });
        }
      }
    },
  };
}
