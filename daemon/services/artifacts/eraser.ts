/** Frees the files of whatever is being erased. */

import type { ThreadAddress } from "../../../actors/ports.ts";
import { unlessMissing } from "../../errors.ts";
import type { Owner } from "../../store/keys.ts";
import { kindPrefix, ownedPrefix } from "../../store/keys.ts";
import { pages, readJson } from "../../store/store.ts";
import type { Services } from "../services.ts";
import type { Eraser } from "../threads/erasure.ts";
import { latestPrefix, VERSIONS } from "./artifacts.ts";
import { outputFolder, outputOwnerKey } from "./attachments.ts";
import { type Blob, letGo } from "./blobs.ts";
import { imagePrefix, imagesPrefix } from "./thread-images.ts";

export function fileEraser({ store, blobs, artifacts }: Services): Eraser {
  async function release(prefix: string): Promise<void> {
    for await (const page of pages(store, { prefix })) {
      const holders = page.map(([rest, value]) => ({ key: prefix + rest, ...(JSON.parse(value) as Blob) }));
      store.stage(holders.flatMap(({ key, sha256 }) => [[key, null], ...letGo(sha256, key)]));
      await blobs.free(holders.map(({ sha256 }) => sha256));
    }
  }

  async function deleteOutputs(thread: ThreadAddress): Promise<void> {
    const owner = await readJson<Owner>(store, outputOwnerKey(thread));
    if (owner === undefined) return;
    const folder = outputFolder(thread.threadId);
    for await (const page of pages(store, { prefix: latestPrefix(owner) + folder, keysOnly: true })) {
      // An owner that is itself being erased refuses the change, and takes these with it.
      for (const [name] of page) await artifacts.delete(owner, folder + name).catch(unlessMissing);
    }
  }

  return {
    thread: (thread) => deleteOutputs(thread).then(() => release(imagePrefix(thread))),
    subject: (owner) => release(ownedPrefix(VERSIONS, owner)),
    agent: (agent) => release(kindPrefix(VERSIONS, agent)).then(() => release(imagesPrefix(agent))),
  };
}
