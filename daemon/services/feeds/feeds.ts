/** Joins the parts of feeds: publishing, subscriptions, waits and retention. */

import type { DueEntry } from "../../store/due.ts";
import type { FeedAddress } from "../../store/feed-keys.ts";
import { commit } from "../../store/store.ts";
import { createArrangements } from "../arrangements/arrangements.ts";
import type { Eraser } from "../threads/erasure.ts";
import { createDelivery, type DeliveryNeeds } from "./delivery.ts";
import { createDispatcher, type Listener } from "./dispatcher.ts";
import { createFeedWaits, type FeedWaitNeeds } from "./feed-waits.ts";
import { createPublisher, type PublisherNeeds } from "./publisher.ts";
import { createRetention, type RetentionNeeds } from "./retention.ts";
import { subscriptions } from "./subscription.ts";

type Needs = DeliveryNeeds & FeedWaitNeeds & PublisherNeeds & RetentionNeeds & { report(error: unknown): void };

export function createFeeds(needs: Needs) {
  const stopping = new AbortController();
  const running = { ...needs, stopped: stopping.signal };
  const arrangements = createArrangements(subscriptions, needs);
  const retention = createRetention(needs);
  const answerWait = createFeedWaits(needs);
  const step = (listener: Listener): Promise<boolean> =>
    listener.threadId === undefined ? deliver(listener) : answerWait(listener);
  const dispatcher = createDispatcher(running, step);
  const deliver = createDelivery(running, arrangements, dispatcher.rouse);
  const publisher = createPublisher(needs, (feed, message, isOldest) => {
    if (isOldest) retention.plan(feed, message);
    dispatcher.rouseFeed(feed);
  });

  async function eraseFeed({ key, value: feed }: DueEntry<FeedAddress>): Promise<void> {
    await retention.erase(feed);
    dispatcher.rouseFeed(feed);
    await commit(needs.store, [[key, null]]);
  }

  return {
    arrangements,
    publish: publisher.publish,
    eraser: {
      ...arrangements.eraser,
      async subject(owner) {
        await arrangements.eraser.subject(owner);
        await retention.eraser.subject(owner);
      },
      async agent(agent) {
        await arrangements.eraser.agent(agent);
        await retention.eraser.agent(agent);
      },
    } satisfies Eraser,
    due: { eraseFeed, trimFeed: retention.trim, feedRoot: publisher.forgetRoot },

    async start(): Promise<void> {
      dispatcher.rouseAll();
      await retention.start();
    },

    stop(): void {
      stopping.abort();
      arrangements.starter.stop();
    },
  };
}
export type Feeds = ReturnType<typeof createFeeds>;
