/** What a subscription is, and the cursor that it keeps in its feed. */

import Type, { type Static } from "typebox";
import type { AgentAddress } from "../../../actors/ports.ts";
import { Conditions } from "../../../policy/schemas.ts";
import { feeds } from "../../control/kinds/feeds.ts";
import { invalid } from "../../errors.ts";
import { feedKeys } from "../../store/feed-keys.ts";
import { type Reader, readJson, type Write } from "../../store/store.ts";
import {
  type Arrangement,
  type ArrangementKind,
  arrangementBody,
  arrangementKeys,
  Instructions,
} from "../arrangements/arrangement.ts";
import { checkWhere } from "./filter.ts";
import { readSpan } from "./message.ts";

const expression = (description: string) => Type.Optional(Type.String({ minLength: 1, maxLength: 8192, description }));

export const FeedName = Type.String({ minLength: 1, maxLength: 128 });

export const SubscriptionBody = arrangementBody({
  feed: FeedName,
  input: Type.Optional(Instructions),
  where: Type.Optional(Conditions),
  when: expression("JSONata over input (the message's data), event and publisher, which must be true"),
  threadKey: expression("JSONata over the same; messages with one key share one thread"),
  maxAgeSeconds: Type.Optional(Type.Number({ exclusiveMinimum: 0, description: "Drops messages older than this" })),
});
export type SubscriptionBody = Static<typeof SubscriptionBody>;

export type SubscriptionFields = Omit<SubscriptionBody, "name" | "threadId">;
export type Subscription = Arrangement & SubscriptionFields;

const Lost = Type.Object({
  stale: Type.Integer({ description: "Older than maxAgeSeconds when their time came" }),
  expired: Type.Integer({ description: "Deleted by retention before they were read" }),
});
export type Lost = Static<typeof Lost>;

/** A message that has been passed, and whose turn has not been admitted. With no `turn`, it is owed another. */
export interface Wake {
  seq: number;
  turn?: { threadId: string; turnId: string };
  /** The losses that its turn reports. */
  lost?: Lost;
}

export interface Cursor {
  /** The seq of the last message that was looked at. */
  position: number;
  pending: Wake[];
  delivered: number;
  lost: Lost;
  /** The part of `lost` that no turn has been told of. */
  unreported?: Lost;
  lastProblem?: string;
}

export const cursorKey = (agent: AgentAddress, { id, feed }: Subscription) =>
  `${arrangementKeys.progress(subscriptions, agent)}${id}/${feed}`;

export const readCursor = (store: Reader, agent: AgentAddress, subscription: Subscription) =>
  readJson<Cursor>(store, cursorKey(agent, subscription));

export const subscriptions: ArrangementKind<SubscriptionBody, SubscriptionFields> = {
  plural: "subscriptions",
  singular: "subscription",
  idPrefix: "sub",
  body: SubscriptionBody,
  shown: {
    position: Type.Integer({ description: "The seq of the last message that it has looked at" }),
    behind: Type.Integer({ description: "Messages that it has yet to look at, or whose turns have yet to start" }),
    delivered: Type.Integer({ description: "Messages whose turns have left the queue" }),
    lost: Lost,
    lastProblem: Type.Optional(Type.String({ description: "The last failure of when or threadKey" })),
  },

  async build({ name: _name, threadId, feed, ...fields }, _previous, { records }) {
    if (threadId !== undefined && fields.threadKey !== undefined) {
      throw invalid("threadKey", "picks the thread, so it cannot go with a fixed one");
    }
    checkWhere(fields.where);
    for (const field of ["when", "threadKey"] as const) {
      const problem = fields[field] && (await records.facilities.checkExpression(fields[field]));
      if (problem) throw invalid(field, problem);
    }
    return { feed: (await records.referenced(feeds, feed, "feed")).id, ...fields };
  },

  async transition({ before, after }, { store, agent }) {
    const feedOf = ({ feed }: Subscription) => ({ workspaceId: agent.workspaceId, feedId: feed });
    const listener = (subscription: Subscription) => feedKeys.listeners(feedOf(subscription)) + subscription.id;
    const moved = before?.feed !== after?.feed;
    const writes: Write[] = [];
    if (before && moved) writes.push([cursorKey(agent, before), null], [listener(before), null]);
    if (after && moved) {
      const { last: position } = await readSpan(store, feedOf(after));
      const cursor: Cursor = { position, pending: [], delivered: 0, lost: { stale: 0, expired: 0 } };
      writes.push([cursorKey(agent, after), JSON.stringify(cursor)]);
    }
    if (after) writes.push([listener(after), JSON.stringify(agent)]);
    return writes;
  },

  async progress(subscription, agent, store) {
    const cursor = await readCursor(store, agent, subscription);
    if (cursor === undefined) return {};
    const { position, pending, delivered, lost, lastProblem } = cursor;
    const { last } = await readSpan(store, { workspaceId: agent.workspaceId, feedId: subscription.feed });
    return { position, behind: last - position + pending.length, delivered, lost, lastProblem };
  },
};
