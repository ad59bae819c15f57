/**
 * Deletes threads that have been idle for long enough, and adds no write to a turn. A thread cannot have been idle
 * for longer than it has existed, and ids sort by age, so a cursor in each agent's threads meets each one once, when it
 * is old enough. One that must stay is filed under the time of its last event, and met again when that is old enough.
 */

import type { Event } from "../../../actors/events.ts";
import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import type { StoredThread } from "../../../actors/records.ts";
import { AGENT_LISTS } from "../../control/agent-lists.ts";
import { agents } from "../../control/kinds/agents.ts";
import { ROOT, workspaces } from "../../control/kinds/workspaces.ts";
import { unlessMissing } from "../../errors.ts";
import { addressKey, agentPrefix, keys, timeKey } from "../../store/keys.ts";
import { pages, type Reader, readJson, readValues } from "../../store/store.ts";
import { arrangementKeys } from "../arrangements/arrangement.ts";
import type { Services } from "../services.ts";

/** The last thread that has been met. */
const cursorKey = (agent: AgentAddress) => `${agentPrefix(agent)}retention/cursor`;
/** By time and id: the threads that were met and kept. */
const keptPrefix = (agent: AgentAddress) => `${agentPrefix(agent)}retention/kept/`;

const PAGE_THREADS = 64;

export interface Sweep extends Pick<Services, "store" | "control" | "erasure"> {
  /** A thread goes if nothing has happened on it since before this. */
  cutoffMs: number;
  /** How soon to look again at one that is old enough and still in use. */
  recheckMs: number;
  stopped: AbortSignal;
}

async function isInUse(store: Reader, address: ThreadAddress, thread: StoredThread): Promise<boolean> {
  if (thread.activeTurnId !== undefined) return true;
  const uses = [
    `${keys.queue}${addressKey(address)}/`,
    keys.notices(address),
    ...AGENT_LISTS.map((kind) => arrangementKeys.ofThread(kind, address, thread.id)),
  ];
  const found = await Promise.all(uses.map((prefix) => store.range({ prefix, limit: 1, keysOnly: true })));
  return found.flat().length > 0;
}

/** Deletes the thread, or files it for later. Gives whether it was deleted. */
async function review({ store, erasure, cutoffMs, recheckMs }: Sweep, address: ThreadAddress): Promise<boolean> {
  const read = () => readJson<StoredThread>(store, keys.threads(address) + address.threadId);
  // This is read first, so that whatever happens after the checks below has moved the thread on from it.
  const [last] = await readValues<Event>(store, { prefix: keys.events(address), reverse: true, limit: 1 });
  const thread = await read();
  if (thread === undefined) return false;
  const activeMs = Date.parse(last?.at ?? thread.createdAt);
  if (activeMs < cutoffMs && !(await isInUse(store, address, thread))) {
    await erasure.thread(address, last?.seq ?? 0).catch(unlessMissing);
    if ((await read()) === undefined) return true;
  }
  const filedMs = activeMs < cutoffMs ? cutoffMs + recheckMs : activeMs;
  store.stage([[`${keptPrefix(address)}${timeKey(filedMs)}/${thread.id}`, ""]]);
  return false;
}

async function sweepAgent(sweep: Sweep, agent: AgentAddress): Promise<number> {
  const { store, cutoffMs, stopped } = sweep;
  let deleted = 0;
  async function reviewAll(threadIds: string[]): Promise<void> {
    stopped.throwIfAborted();
    const outcomes = await Promise.all(threadIds.map((threadId) => review(sweep, { ...agent, threadId })));
    deleted += outcomes.filter(Boolean).length;
  }

  const prefix = keptPrefix(agent);
  for await (const page of pages(store, { prefix, before: timeKey(cutoffMs), limit: PAGE_THREADS })) {
    await reviewAll(page.map(([key]) => key.slice(key.indexOf("/") + 1)));
    store.stage(page.map(([key]) => [prefix + key, null]));
  }
  const after = await store.get(cursorKey(agent));
  for await (const page of pages(store, { prefix: keys.threads(agent), after, limit: PAGE_THREADS })) {
    const young = page.findIndex(([, thread]) => Date.parse(JSON.parse(thread).createdAt) >= cutoffMs);
    const threadIds = page.slice(0, young === -1 ? undefined : young).map(([id]) => id);
    await reviewAll(threadIds);
    store.stage(threadIds.slice(-1).map((id) => [cursorKey(agent), id]));
    if (young !== -1) break;
  }
  return deleted;
}

/** Gives how many threads it deleted. */
export async function sweepThreads(sweep: Sweep): Promise<number> {
  let deleted = 0;
  for (const { id: workspaceId } of await sweep.control.records(ROOT).all(workspaces)) {
    for (const { id: agentId, status } of await sweep.control.records(workspaceId).all(agents)) {
      sweep.stopped.throwIfAborted();
      // The operator has yet to look at a held agent, and may need its history to decide.
      if (status !== "held") deleted += await sweepAgent(sweep, { workspaceId, agentId });
    }
  }
  return deleted;
}
