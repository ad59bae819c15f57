/** Finds the next message that concerns a subscription, and the thread that it belongs on. */

import type { Evaluate } from "../../../actors/ports.ts";
import { canonicalJson, sha256 } from "../../../policy/canonical-json.ts";
import type { AgentContext } from "../../../policy/conditions.ts";
import type { Agent } from "../../control/kinds/agents.ts";
import { agentPrefix } from "../../store/keys.ts";
import type { ArrangementNeeds } from "../arrangements/arrangements.ts";
import type { Listener } from "./dispatcher.ts";
import { compileFilter } from "./filter.ts";
import { readMessage, readSpan, type StoredMessage } from "./message.ts";
import { type Cursor, type Lost, type Subscription } from "./subscription.ts";

export const READ_AT_ONCE = 64;

type Needs = Pick<ArrangementNeeds, "store" | "now"> & { evaluate: Evaluate; stopped: AbortSignal };

/** One step's view of a subscription. The cursor is its own copy, which it changes as it reads. */
export interface Reading {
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
export function pass(cursor: Cursor, seq: number): void {
  cursor.unreported = addLost(cursor.unreported, cursor.pending.find((wake) => wake.seq === seq)?.lost);
  cursor.pending = cursor.pending.filter((wake) => wake.seq !== seq);
  cursor.position = Math.max(cursor.position, seq);
}

/** An expression that fails gives nothing, and the subscription shows why. */
async function evaluate(
  needs: Needs,
  { cursor, context }: Reading,
  field: string,
  expression: string,
  message: StoredMessage,
) {
  const { data: input, event, publisher } = message;
  const result = await needs.evaluate(expression, { ...context, input, event, publisher });
  // The sandbox fails whatever it is running when the daemon stops, and that says nothing about the message.
  needs.stopped.throwIfAborted();
  if ("value" in result) return result.value;
  cursor.lastProblem = `${field} failed on message ${message.seq}: ${result.error.slice(0, 500)}`;
  return undefined;
}

/** Passes over messages until one is to wake the agent, and gives it. `true` says that there are more to look at. */
export async function nextMessage(needs: Needs, reading: Reading): Promise<StoredMessage | boolean> {
  const { store, now } = needs;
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
    else if (concerns(message) && (!when || (await evaluate(needs, reading, "when", `$boolean((${when}))`, message)))) {
      if (now() - Date.parse(message.at) <= maxAgeSeconds * 1000) return message;
      lose(cursor, "stale", 1);
    }
    pass(cursor, seq);
  }
  return true;
}

/** The entry that holds the thread for this message's key. One that has no key gets a thread of its own. */
export async function keyedEntry(needs: Needs, reading: Reading, message: StoredMessage): Promise<string | undefined> {
  const { id, threadKey } = reading.subscription;
  const key = threadKey && (await evaluate(needs, reading, "threadKey", threadKey, message));
  if (key === undefined || key === null) return undefined;
  const digest = sha256(typeof key === "string" ? key : canonicalJson(key), "base64url");
  return `${agentPrefix(reading.listener)}keyed/${id}/${digest}`;
}
