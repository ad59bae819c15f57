/** Answers waits, and closes those whose time has come. */

import type { Answer, Author } from "../../../actors/events.ts";
import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import { DAEMON } from "../../../actors/turn.ts";
import { canonicalJson } from "../../../policy/canonical-json.ts";
import { notFound } from "../../errors.ts";
import type { DueHandler } from "../../store/due.ts";
import type { StoredWait } from "../../store/journal.ts";
import { keys } from "../../store/keys.ts";
import { readJson, type Store, type Write } from "../../store/store.ts";
import type { Workers } from "../../workers.ts";
import { unlessRefused } from "../turns/turns.ts";

export function createWaits({ store, workers }: { store: Store; workers: Workers }) {
  const read = (address: ThreadAddress, waitId: string) =>
    readJson<StoredWait>(store.durable, keys.waits(address) + waitId);

  async function wasClosedBy(address: ThreadAddress, waitId: string, given: Answer & Author): Promise<boolean> {
    const resolution = (await readJson<StoredWait>(store, keys.waits(address) + waitId))?.resolution;
    return resolution !== undefined && canonicalJson({ ...resolution, ...given }) === canonicalJson(resolution);
  }

  /** A worker that died holding this answer may have recorded it, and its successor would call it a second one. */
  const send = (address: ThreadAddress, waitId: string, answer: Answer, author: Author, rider?: Write[]) =>
    workers.ask(address.agentId, async (worker, again) =>
      again && (await wasClosedBy(address, waitId, { ...answer, ...author }))
        ? undefined
        : worker.call("resolve", address, waitId, answer, author, rider),
    );

  const expire: DueHandler<ThreadAddress> = async ({ key, id, value }) => {
    await send(value, id, { outcome: "expired" }, DAEMON);
    store.stage([[key, null]]);
  };

  return {
    read,
    expire,

    /** With `keyId`, only among the threads that the key made. */
    async find(agent: AgentAddress, waitId: string, keyId?: string): Promise<StoredWait> {
      const threadId = await store.durable.get(keys.waitThreads(agent) + waitId);
      const owned =
        keyId === undefined || (await store.durable.get(keys.keyThreads(agent, keyId) + threadId)) !== undefined;
      const wait = threadId !== undefined && owned ? await read({ ...agent, threadId }, waitId) : undefined;
      if (wait === undefined) throw notFound("wait", waitId);
      return wait;
    },

    /** Throws `wait_closed` unless this is the first answer. Resolves once it is on disk. */
    async answer(
      address: ThreadAddress,
      waitId: string,
      answer: Answer,
      author: Author,
      rider?: Write[],
    ): Promise<void> {
      const refusal = await send(address, waitId, answer, author, rider);
      await store.flush();
      unlessRefused(refusal);
    },
  };
}
export type Waits = ReturnType<typeof createWaits>;
