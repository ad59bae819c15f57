/** Moves a subscription along its feed. Its cursor moves in the batch that queues a turn, so each message wakes it once. */

import { newId } from "../../../actors/ids.ts";
import type { Evaluate } from "../../../actors/ports.ts";
import { feeds } from "../../control/kinds/feeds.ts";
import { keys } from "../../store/keys.ts";
import type { Write } from "../../store/store.ts";
import type { ArrangementNeeds, Arrangements } from "../arrangements/arrangements.ts";
import type { Listener, Step } from "./dispatcher.ts";
import { listenerContext } from "./filter.ts";
import { type StoredMessage } from "./message.ts";
import { createPendingWakes } from "./pending-wakes.ts";
import { keyedEntry, nextMessage, pass, type Reading } from "./reading.ts";
import { cursorKey, readCursor, type SubscriptionBody, type SubscriptionFields, type Wake } from "./subscription.ts";
import { wakeRequest } from "./wake-request.ts";

export interface DeliveryNeeds extends ArrangementNeeds {
  evaluate: Evaluate;
  limits: { shownOutputBytes: number };
}

export function createDelivery(
  needs: DeliveryNeeds & { stopped: AbortSignal },
  arrangements: Arrangements<SubscriptionBody, SubscriptionFields>,
  rouse: (listener: Listener) => void,
): Step {
  const { store, control, limits } = needs;
  const { starter } = arrangements;
  const review = createPendingWakes(store, rouse);

  /** Gives whether to go on. */
  async function wake(reading: Reading, message: StoredMessage): Promise<boolean> {
    const { listener, subscription, agent } = reading;
    const { id, subject, attributes } = subscription;
    const keyed = await keyedEntry(needs, reading, message);
    const existing = subscription.threadId ?? (keyed && (await store.get(keyed)));
    const turn = { threadId: existing ?? newId("thr"), turnId: newId("turn") };

    const moved = { ...reading.cursor };
    pass(moved, message.seq);
    const queued: Wake = { seq: message.seq, turn, lost: moved.unreported };
    const cursor = { ...moved, pending: [...moved.pending, queued], unreported: undefined };
    const rider: Write[] = [[cursorKey(listener, subscription), JSON.stringify(cursor)]];
    if (keyed && !existing) rider.push([keyed, turn.threadId], [keys.links({ ...listener, ...turn }) + keyed, ""]);

    const feed = await control.records(listener.workspaceId).find(feeds, listener.feedId);
    const telling = { feedName: feed?.name ?? listener.feedId, lost: queued.lost, shownBytes: limits.shownOutputBytes };
    const outcome = await starter.start(listener.workspaceId, agent, subscription, {
      turnId: turn.turnId,
      thread: existing ?? { id: turn.threadId, subject, attributes },
      request: wakeRequest(subscription, message, telling),
      rider,
    });
    if (outcome === "no_thread" && keyed) store.stage([[keyed, null]]);
    else if (outcome === "no_thread") await arrangements.discard(listener, id);
    else if (outcome !== "started") await starter.postpone(listener, id, outcome, () => rouse(listener));
    return typeof outcome === "string";
  }

  async function step(listener: Listener): Promise<boolean> {
    const [subscription, agent] = [await arrangements.read(listener, listener.id), await starter.findAgent(listener)];
    if (!subscription || !agent || starter.reasonFor(agent.id, subscription.id)) return false;
    const cursor = await readCursor(store, listener, subscription);
    if (cursor === undefined) return false;
    const before = JSON.stringify(cursor);
    const context = await listenerContext(control.records(listener.workspaceId), agent, subscription);
    const reading = { listener: { ...listener, feedId: subscription.feed }, subscription, agent, context, cursor };
    const next = (await review(listener, subscription, cursor)) && (await nextMessage(needs, reading));
    const after = JSON.stringify(cursor);
    if (after !== before) store.stage([[cursorKey(listener, subscription), after]]);
    return typeof next === "boolean" ? next : wake(reading, next);
  }

  return (listener) => arrangements.exclusive(listener.id, () => step(listener));
}
