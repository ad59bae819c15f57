/** Reads another system's webhook as it sends it: proves where it came from, and finds what would mark a repeat. */

import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { parseKeepingDigits } from "../../../plugins/exact-json.ts";
import { flawIn, holdsMoreValuesThan } from "../../../policy/json-limits.ts";
import { isRecord } from "../../../policy/json-value.ts";
import { tooManyValues, UTF8 } from "../../api/body.ts";
import { standardWebhooksKey, type Verify } from "../../control/kinds/feeds.ts";
import { invalid, WritError } from "../../errors.ts";
import type { Publication } from "./publisher.ts";

const TIMESTAMP_TOLERANCE_MS = 5 * 60_000;
/** Alertmanager sends no id. Its retries and its replicas' copies come within moments, and its reminders much later. */
const ALERT_REPEAT_MS = 60_000;

export interface Webhook {
  header(name: string): string | undefined;
  body: Buffer;
  nowMs: number;
  /** The most that the body may hold. */
  maxValues: number;
}

interface Scheme {
  /** Says what is wrong, unless the webhook proves that its sender holds the secret. */
  fault(webhook: Webhook, secret: string): string | undefined;
  describe(webhook: Webhook, data: unknown): Pick<Publication, "event" | "once">;
}

const digest = (bytes: string | Buffer) => createHash("sha256").update(bytes).digest();
const matches = (given: string | undefined, wanted: string) => timingSafeEqual(digest(given ?? ""), digest(wanted));
const sameBody = ({ body }: Webhook) => `body/${digest(body).toString("hex")}`;

const SCHEMES: Record<Verify, Scheme> = {
  bearer: {
    fault({ header }, secret) {
      const [, token] = /^Bearer +(.+)$/i.exec(header("authorization") ?? "") ?? [];
      return matches(token, secret) ? undefined : "Send the feed's secret as `Authorization: Bearer SECRET`.";
    },
    describe(webhook, data) {
      const key = webhook.header("idempotency-key");
      if (key) return { once: { key: `ingest/${key}` } };
      const isAlert = isRecord(data) && typeof data.groupKey === "string" && Array.isArray(data.alerts);
      return isAlert ? { once: { key: sameBody(webhook), withinMs: ALERT_REPEAT_MS } } : {};
    },
  },

  github: {
    fault({ header, body }, secret) {
      const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
      if (matches(header("x-hub-signature-256"), signature)) return undefined;
      return "X-Hub-Signature-256 is not the signature of this body under the feed's secret.";
    },
    describe(webhook) {
      const delivery = webhook.header("x-github-delivery");
      const key = delivery ? `ingest/${delivery}` : sameBody(webhook);
      return { event: webhook.header("x-github-event"), once: { key } };
    },
  },

  "standard-webhooks": {
    fault({ header, body, nowMs }, secret) {
      const [id, timestamp, key] = [header("webhook-id"), header("webhook-timestamp"), standardWebhooksKey(secret)];
      if (!id || !timestamp || !key) return "Send webhook-id, webhook-timestamp and webhook-signature.";
      if (!(Math.abs(nowMs - Number(timestamp) * 1000) <= TIMESTAMP_TOLERANCE_MS)) {
        return "webhook-timestamp is more than 5 minutes from the daemon's clock.";
      }
      const signature = `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
      // There are several while the sender rotates its secret.
      if ((header("webhook-signature") ?? "").split(" ").some((given) => matches(given, signature))) return undefined;
      return "webhook-signature holds no v1 signature of this message under the feed's secret.";
    },
    describe: ({ header }, data) => ({
      event: isRecord(data) && typeof data.type === "string" ? data.type : undefined,
      once: { key: `ingest/${header("webhook-id")}` },
    }),
  },
};

function attempt<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function jsonIn(text: string, maxValues: number): unknown {
  if (/^\s*[[{]/.test(text) && holdsMoreValuesThan(maxValues, text)) throw tooManyValues(maxValues);
  return attempt(() => parseKeepingDigits(text));
}

/** JSON is read as JSON, whatever its stated type. Otherwise a form gives its fields, and anything else its text. */
function dataOf({ header, body, maxValues }: Webhook): unknown {
  const text = attempt(() => UTF8.decode(body));
  if (text === undefined) throw invalid("", "The body is not text in UTF-8");
  const json = jsonIn(text, maxValues);
  if (json !== undefined) return json;
  const type = header("content-type") ?? "";
  if (/json/i.test(type)) throw invalid("", "The body is not JSON, though its Content-Type says so");
  if (!/^application\/x-www-form-urlencoded/i.test(type)) return text;
  if (text.split("&", maxValues + 1).length > maxValues) throw tooManyValues(maxValues);
  const fields = Object.fromEntries(new URLSearchParams(text));
  // This is how GitHub sends a webhook whose content type was left at its default.
  return jsonIn(fields.payload ?? "", maxValues) ?? fields;
}

export function readWebhook(verify: Verify, secret: string, webhook: Webhook): Publication {
  const fault = SCHEMES[verify].fault(webhook, secret);
  if (fault !== undefined) throw new WritError("unauthorized", fault);
  const data = dataOf(webhook);
  // Every integer that would have lost digits is a string by now.
  const flaw = flawIn(data, /^/);
  if (flaw) throw invalid("", `The body ${flaw}`);
  const { event, once } = SCHEMES[verify].describe(webhook, data);
  return { publisher: "ingest", event: event?.slice(0, 256), once, data };
}
