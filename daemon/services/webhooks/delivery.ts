/** Delivers what `notify` hooks owe, at least once, signed as the Standard Webhooks specification describes. */

import { sign } from "node:crypto";
import type { Logger } from "pino";
import { passesWhen } from "../../../actors/hooks.ts";
import type { Evaluate, Notice, ThreadAddress } from "../../../actors/ports.ts";
import type { FrozenConfig } from "../../../policy/frozen-config.ts";
import type { Hook } from "../../../policy/hook.ts";
import { contextOf } from "../../../policy/snapshot.ts";
import { messageOf } from "../../errors.ts";
import { hostOf } from "../../gateways/action/links.ts";
import type { Credentials } from "../../gateways/credentials.ts";
import type { Keyring } from "../../keyring.ts";
import type { Configs } from "../../store/configs.ts";
import type { DueHandler } from "../../store/due.ts";
import { dueKey, keys } from "../../store/keys.ts";
import { readJson, type Store } from "../../store/store.ts";

/** The pauses between attempts, which together last about three days. */
const RETRY_SECONDS = [1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
const ATTEMPT_MS = 15_000;
/** Deliveries share the due index with deadlines and schedules, which a slow receiver must not hold up. */
const MAX_PER_RECEIVER = 16;
const MAX_IN_ALL = 96;
const CROWDED_MS = 1000;

interface Needs {
  store: Store;
  configs: Configs;
  credentials: Credentials;
  keyring: Keyring;
  evaluate: Evaluate;
  log: Logger;
}

export function createWebhooks({ store, configs, credentials, keyring, evaluate, log }: Needs) {
  const sending = new Map<string, number>();
  const count = (name: string, change: number) => {
    const next = (sending.get(name) ?? 0) + change;
    return next === 0 ? sending.delete(name) : sending.set(name, next);
  };

  /** Gives nothing when the hook's `when` holds it back. A `body` that fails leaves the plain one, with the error. */
  async function bodyOf(hook: Hook, { claims, facts, at }: Notice, config: FrozenConfig): Promise<string | undefined> {
    const data = { ...contextOf({ claims, config }), ...facts };
    if (!(await passesWhen(hook, data, evaluate))) return undefined;
    const plain = { type: hook.on, timestamp: at, data };
    if (hook.body === undefined) return JSON.stringify(plain);
    const result = await evaluate(hook.body, data);
    if ("value" in result && result.value !== undefined) return JSON.stringify(result.value);
    // The author may have written the expression to keep some of the data from this receiver.
    const { agent, turn } = data;
    return JSON.stringify({
      ...plain,
      data: { agent, turn },
      error: "The hook's body expression failed or gave nothing",
    });
  }

  async function deliver(hook: Hook, notice: Notice, config: FrozenConfig): Promise<void> {
    const body = await bodyOf(hook, notice, config);
    if (body === undefined) return;
    const { url = "", connection: name } = hook;
    const { workspaceId } = notice.claims;
    const timestamp = String(Math.floor(Date.now() / 1000));
    const signature = sign(
      null,
      Buffer.from(`${notice.id}.${timestamp}.${body}`),
      keyring.keySet().signingKey.privateKey,
    );
    const headers = {
      "content-type": "application/json",
      "webhook-id": notice.id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1a,${signature.toString("base64")}`,
    };
    const connection =
      name === undefined ? undefined : await credentials.find({ workspaceId, name, identityId: config.identity.id });
    const { status, body: reply } = await credentials.send(
      workspaceId,
      connection,
      { url, method: "POST", headers, body, signal: AbortSignal.timeout(ATTEMPT_MS) },
      {
        trustedHosts: config.trustedUrls.includes(url) ? hostOf(url) : [],
        maxBodyBytes: 2 ** 20,
        checkRedirect: () => "a webhook follows no redirect",
      },
    );
    await reply[Symbol.asyncIterator]().return?.();
    if (status < 200 || status > 299) throw new Error(`The receiver answered ${status}`);
  }

  const handler: DueHandler<{ address: ThreadAddress; attempts: number }> = async ({ key, id, value }) => {
    const noticeKey = keys.notices(value.address) + id;
    const retry = (delayMs: number, attempts: number) =>
      store.stage([
        [key, null],
        [dueKey(Date.now() + delayMs, "notice", id), JSON.stringify({ ...value, attempts })],
      ]);
    await store.flush();
    const notice = await readJson<Notice>(store, noticeKey);
    const config = notice && (await configs.find(notice.claims.workspaceId, notice.claims.configSha256))?.config;
    const hook = notice && config?.hooks[notice.hook];
    if (hook && config) {
      const [receiver = ""] = hostOf(hook.url);
      if ((sending.get(receiver) ?? 0) >= MAX_PER_RECEIVER || (sending.get("") ?? 0) >= MAX_IN_ALL) {
        return retry(CROWDED_MS * Math.random() + 1, value.attempts);
      }
      for (const name of [receiver, ""]) count(name, 1);
      const problem = await deliver(hook, notice, config).then(() => undefined, messageOf);
      for (const name of [receiver, ""]) count(name, -1);
      const seconds = RETRY_SECONDS[value.attempts];
      const facts = { ...value.address, webhookId: id, receiver, attempts: value.attempts + 1 };
      if (problem !== undefined)
        log[seconds ? "warn" : "error"](
          facts,
          `A webhook ${seconds ? "will be tried again" : "was given up"}: ${problem}`,
        );
      if (problem !== undefined && seconds !== undefined) return retry(seconds * 1000, value.attempts + 1);
    }
    store.stage([
      [key, null],
      [noticeKey, null],
    ]);
  };
  return handler;
}
