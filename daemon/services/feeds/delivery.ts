/** Moves a subscription along its feed. Its cursor moves in the batch that queues a turn, so each message wakes it once. */

import { newId } from "../../../actors/ids.ts";
import type { Evaluate } from "../../../actors/ports.ts";
import { canonicalJson, sha256 } from "../../../policy/canonical-json.ts";
import type { AgentContext } from "../../../policy/conditions.ts";
import type { Agent } from "../../control/kinds/agents.ts";
import { feeds } from "../../control/kinds/feeds.ts";
import { agentPrefix, keys } from "../../store/keys.ts";
import type { Write } from "../../store/store.ts";
import type { ArrangementNeeds, Arrangements } from "../arrangements/arrangements.ts";
import type { Listener, Step } from "./dispatcher.ts";
import { compileFilter, listenerContext } from "./filter.ts";
import { readMessage, readSpan, type StoredMessage } from "./message.ts";
import { createPendingWakes } from "./pending-wakes.ts";
import {
  type Cursor,
  cursorKey,
  type Lost,
  readCursor,
  type Subscription,
  type SubscriptionBody,
  type SubscriptionFields,
  type Wake,
} from "./subscription.ts";
import { wakeRequest } from "./wake-request.ts";

export const READ_AT_ONCE = 64;

export interface DeliveryNeeds extends ArrangementNeeds {
  evaluate: Evaluate;
  limits: { shownOutputBytes: number };
}

/** One step's view of a subscription. The cursor is its own copy, which it changes as it reads. */
interface Reading {
  listener: Listener;
  subscription: Subscription;
  agent: Agent;
  context: AgentContext;
  cursor: Cursor;
}

const NONE_LOST: Lost = { stale: 0, expired: 0 };

function addLost(left = NONE_LOST, right = NONE_LOST): Lost | undefined {
  const sum = { stale: left.stale + right.stale, expired: left.expired + right.expired };
  return sum.stale + sum.expired > 0 ? sum : undefined;
}

function lose(cursor: Cursor, cause: keyof Lost, count: number): void {
  cursor.lost[cause] += count;
  cursor.unreported = addLost(cursor.unreported, { ...NONE_LOST, [cause]: count });
}

/** Takes the message with this seq off what the cursor has yet to deal with. */
function pass(cursor: Cursor, seq: number): void {
  cursor.unreported = addLost(cursor.unreported, cursor.pending.find((wake) => wake.seq === seq)?.lost);
  cursor.pending = cursor.pending.filter((wake) => wake.seq !== seq);
  cursor.position = Math.max(cursor.position, seq);
}

export function createDelivery(
  needs: DeliveryNeeds & { stopped: AbortSignal },
  arrangements: Arrangements<SubscriptionBody, SubscriptionFields>,
  rouse: (listener: Listener) => void,
): Step {
  const { store, control, limits, now, stopped } = needs;
  const { starter } = arrangements;
  const review = createPendingWakes(store, rouse);

  /** An expression that fails gives nothing, and the subscription shows why. */
  async function evaluate({ cursor, context }: Reading, field: string, expression: string, message: StoredMessage) {
    const { data: input, event, publisher } = message;
    const result = await needs.evaluate(expression, { ...context, input, event, publisher });
    // The sandbox fails whatever it is running when the daemon stops, and that says nothing about the message.
    stopped.throwIfAborted();
    if ("value" in result) return result.value;
    cursor.lastProblem = `${field} failed on message ${message.seq}: ${result.error.slice(0, 500)}`;
    return undefined;
  }

  /** Passes over messages until one is to wake the agent, and gives it. `true` says that there are more to look at. */
  async function nextMessage(reading: Reading): Promise<StoredMessage | boolean> {
    const { listener, subscription, context, cursor } = reading;
    const { where, when, maxAgeSeconds = Infinity } = subscription;
    const { first, last } = await readSpan(store, listener);
    if (cursor.position < first - 1) {
      lose(cursor, "expired", first - 1 - cursor.position);
      cursor.position = first - 1;
    }
    let concerns: ((message: StoredMessage) => boolean) | undefined;
    for (let read = 0; read < READ_AT_ONCE; read++) {
      const seq = cursor.pending.find(({ turn }) => !turn)?.seq ?? cursor.position + 1;
      if (seq > last) return false;
      const message = await readMessage(store, listener, seq);
      concerns ??= compileFilter(where, context);
      if (message === undefined) lose(cursor, "expired", 1);
      else if (concerns(message) && (!when || (await evaluate(reading, "when", `$boolean((${when}))`, message)))) {
        if (now() - Date.parse(message.at) <= maxAgeSeconds * 1000) return message;
        lose(cursor, "stale", 1);
      }
      pass(cursor, seq);
    }
    return true;
  }

  /** The entry that holds the thread for this message's key. One that has no key gets a thread of its own. */
  async function keyedEntry(reading: Reading, message: StoredMessage): Promise<string | undefined> {
    const { id, threadKey } = reading.subscription;
    const key = threadKey && (await evaluate(reading, "threadKey", threadKey, message));
    if (key === undefined || key === null) return undefined;
    const digest = sha256(typeof key === "string" ? key : canonicalJson(key), "base64url");
    return `${agentPrefix(reading.listener)}keyed/${id}/${digest}`;
  }

  /** Gives whether to go on. */
  async function wake(reading: Reading, message: StoredMessage): Promise<boolean> {
    const { listener, subscription, agent } = reading;
    const { id, subject, attributes } = subscription;
    const keyed = await keyedEntry(reading, message);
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
    const next = (await review(listener, subscription, cursor)) && (await nextMessage(reading));
    const after = JSON.stringify(cursor);
    if (after !== before) store.stage([[cursorKey(listener, subscription), after]]);
    return typeof next === "boolean" ? next : wake(reading, next);
  }

  return (listener) => arrangements.exclusive(listener.id, () => step(listener));
}
