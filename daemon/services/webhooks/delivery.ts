/** Delivers what `notify` hooks owe, at least once, signed as the Standard Webhooks specification describes. */

import type { Logger } from "pino";
import { passesWhen } from "../../../actors/hooks.ts";
import type { Evaluate, Notice, ThreadAddress } from "../../../actors/ports.ts";
import type { FrozenConfig } from "../../../policy/frozen-config.ts";
import type { Hook } from "../../../policy/hook.ts";
import { contextOf } from "../../../policy/snapshot.ts";
import { signingKeyIn } from "../../ed25519.ts";
import { messageOf } from "../../errors.ts";
import { hostOf } from "../../gateways/action/links.ts";
import type { Credentials } from "../../gateways/credentials.ts";
import { retryAfterMs } from "../../gateways/model/failure.ts";
import type { Keyring } from "../../keyring.ts";
import type { Configs } from "../../store/configs.ts";
import type { DueHandler } from "../../store/due.ts";
import { dueKey, keys } from "../../store/keys.ts";
import { readJson, type Store, type Write } from "../../store/store.ts";

/** The pauses between attempts, which together last about three days. */
const RETRY_SECONDS = [1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
const MAX_PAUSE_MS = 86_400_000;
const ATTEMPT_MS = 15_000;
/** Deliveries share the due index with deadlines and schedules, which a slow receiver must not hold up. */
const MAX_PER_RECEIVER = 16;
const MAX_IN_ALL = 96;
/** A delivery that finds no room steps back for up to this long, and for twice as long each further time. */
const CROWDED_MS = 250;
const MAX_CROWDED_MS = 300_000;
/** The status with which a receiver says that it wants no more. */
const GONE = 410;

interface Needs {
  store: Store;
  configs: Configs;
  credentials: Credentials;
  keyring: Keyring;
  evaluate: Evaluate;
  log: Logger;
}

interface Progress {
  address: ThreadAddress;
  attempts: number;
  /** How often in a row it has found no room. */
  crowded?: number;
}

interface Owed {
  notice: Notice;
  hook: Hook;
  config: FrozenConfig;
}

interface Failure {
  message: string;
  status?: number;
  retryAfterMs?: number;
}

/** Gives nothing when the hook's `when` holds it back. */
async function bodyOf({ notice, hook, config }: Owed, evaluate: Evaluate): Promise<string | undefined> {
  const data = { ...contextOf({ claims: notice.claims, config }), ...notice.facts };
  if (!(await passesWhen(hook, data, evaluate))) return undefined;
  const plain = { type: hook.on, timestamp: notice.at, data };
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

/** One key signs for every workspace, and a hook's author chooses its body. So the signed id says whose hook it is. */
function signedHeaders(notice: Notice, body: string, keyring: Keyring): Record<string, string> {
  const id = `${notice.id}-${notice.claims.workspaceId}`;
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = signingKeyIn(keyring.keySet()).sign(`${id}.${timestamp}.${body}`);
  return {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1a,${signature.toString("base64")}`,
  };
}

async function deliver(owed: Owed, { credentials, keyring, evaluate }: Needs): Promise<Failure | undefined> {
  const { notice, hook, config } = owed;
  const body = await bodyOf(owed, evaluate);
  if (body === undefined) return undefined;
  const { url = "", connection: name } = hook;
  const { workspaceId } = notice.claims;
  const connection =
    name === undefined ? undefined : await credentials.find({ workspaceId, name, identityId: config.identity.id });
  const headers = signedHeaders(notice, body, keyring);
  const reply = await credentials.send(
    workspaceId,
    connection,
    { url, method: "POST", headers, body, signal: AbortSignal.timeout(ATTEMPT_MS) },
    {
      trustedHosts: config.trustedUrls.includes(url) ? hostOf(url) : [],
      maxBodyBytes: 2 ** 20,
      checkRedirect: () => "a webhook follows no redirect",
    },
  );
  await reply.body[Symbol.asyncIterator]().return?.();
  const { status } = reply;
  if (status >= 200 && status <= 299) return undefined;
  return { message: `The receiver answered ${status}`, status, retryAfterMs: retryAfterMs(reply.headers) };
}

/** Gives nothing when it is time to give up. The jitter keeps deliveries that failed together from returning together. */
function pauseMs({ status, retryAfterMs }: Failure, attempts: number): number | undefined {
  const seconds = RETRY_SECONDS[attempts];
  if (seconds === undefined || status === GONE) return undefined;
  return Math.max(seconds * (900 + 200 * Math.random()), Math.min(retryAfterMs || 0, MAX_PAUSE_MS));
}

export function createWebhooks(needs: Needs): DueHandler<Progress> {
  const { store, configs, log } = needs;
  /** The receiver of each delivery that is under way, by its id. */
  const sending = new Map<string, string>();

  /** Says when to try again, if at all. */
  async function attempt(owed: Owed, { address, attempts, crowded = 0 }: Progress) {
    const { id } = owed.notice;
    const [receiver = ""] = hostOf(owed.hook.url);
    const rivals = [...sending.values()].filter((other) => other === receiver);
    if (rivals.length >= MAX_PER_RECEIVER || sending.size >= MAX_IN_ALL) {
      const delayMs = 1 + Math.random() * Math.min(CROWDED_MS * 2 ** crowded, MAX_CROWDED_MS);
      return { delayMs, progress: { address, attempts, crowded: crowded + 1 } };
    }
    sending.set(id, receiver);
    const failure = await deliver(owed, needs).catch((error: unknown) => ({ message: messageOf(error) }));
    sending.delete(id);
    if (failure === undefined) return undefined;
    const delayMs = pauseMs(failure, attempts);
    const progress = { address, attempts: attempts + 1 };
    const facts = { ...address, webhookId: id, receiver, attempts: progress.attempts };
    if (delayMs === undefined) log.error(facts, `A webhook was given up: ${failure.message}`);
    else log.warn(facts, `A webhook will be tried again: ${failure.message}`);
    return delayMs === undefined ? undefined : { delayMs, progress };
  }

  return async ({ key, id, value }) => {
    const noticeKey = keys.notices(value.address) + id;
    const links = keys.links(value.address);
    // Nobody is told of an event that a crash could still undo.
    await store.flush();
    const notice = await readJson<Notice>(store, noticeKey);
    const config = notice && (await configs.find(notice.claims.workspaceId, notice.claims.configSha256))?.config;
    const hook = notice && config?.hooks[notice.hook];
    const retry = hook && config ? await attempt({ notice, hook, config }, value) : undefined;
    const writes: Write[] = [
      [key, null],
      [links + key, null],
    ];
    // The thread may have been deleted meanwhile, and this entry with it.
    if (retry && (await store.get(key)) !== undefined) {
      const next = dueKey(Date.now() + retry.delayMs, "notice", id);
      writes.push([next, JSON.stringify(retry.progress)], [links + next, ""]);
    } else writes.push([noticeKey, null]);
    store.stage(writes);
  };
}
