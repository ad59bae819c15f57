/** Where a thread's images are. Agent workers read them for their models, so this stands on nothing but the store. */

import { buffer } from "node:stream/consumers";
import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import { agentPrefix } from "../../store/keys.ts";
import type { Reader } from "../../store/store.ts";
import { openBlob } from "./blobs.ts";

export const imagesPrefix = (agent: AgentAddress) => `${agentPrefix(agent)}image/`;
/** By digest. */
export const imagePrefix = (thread: ThreadAddress) => `${imagesPrefix(thread)}${thread.threadId}/`;

/** Knowing a digest is not enough: the image must be this thread's. */
export async function readImage(reader: Reader, folder: string, thread: ThreadAddress, sha256: string) {
  if ((await reader.get(imagePrefix(thread) + sha256)) === undefined) return undefined;
  const file = await openBlob(folder, sha256);
  return file && buffer(file.createReadStream());
}
