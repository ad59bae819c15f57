/**
 * What a thread keeps outside its journal: the images in its messages, and tool outputs that were too large to show.
 * A thread holds its images itself, so deleting an artifact takes nothing from a transcript.
 */

import { createHash } from "node:crypto";
import { newId } from "../../../actors/ids.ts";
import type { Part } from "../../../actors/model-port.ts";
import type { ThreadAddress } from "../../../actors/ports.ts";
import type { SnapshotClaims } from "../../../policy/snapshot.ts";
import type { Caller } from "../../caller.ts";
import type { Agent } from "../../control/kinds/agents.ts";
import { invalid, WritError } from "../../errors.ts";
import { keys, threadPrefix } from "../../store/keys.ts";
import type { Store, Write } from "../../store/store.ts";
import type { Posting, Turns } from "../turns/turns.ts";
import type { Artifacts } from "./artifacts.ts";
import { decodeBase64 } from "./base64.ts";
import { type Blobs, hold } from "./blobs.ts";
import { typeOfImage } from "./media-types.ts";
import { OUTPUT_FOLDER } from "./paths.ts";
import { imagePrefix, readImage } from "./thread-images.ts";

export type ImagePart = Extract<Part, { type: "image" }>;

export interface Image {
  /** What stands for it in a message. */
  part: ImagePart;
  bytes: Buffer;
}

export function imageOf(bytes: Buffer, mediaType: string): Image {
  return { part: { type: "image", mediaType, sha256: createHash("sha256").update(bytes).digest("hex") }, bytes };
}

/** Takes base64 or a `data:` URL, and throws an error that names the field for anything else. */
export function decodeImage(field: string, data: string): Image {
  if (/^https?:/i.test(data)) throw invalid(field, "must be the image itself, in base64. Writ fetches no image by URL");
  const bytes = decodeBase64(field, data.replace(/^data:[^,]*;base64,/i, ""));
  const mediaType = typeOfImage(bytes);
  if (mediaType === undefined) throw invalid(field, "is not a PNG, JPEG, GIF or WebP image");
  return imageOf(bytes, mediaType);
}

export const outputFolder = (threadId: string) => `${OUTPUT_FOLDER}${threadId}/`;
/** Who owns the thread's outputs, since its record is gone by the time that they are erased. */
export const outputOwnerKey = (thread: ThreadAddress) => `${threadPrefix(thread)}output-owner`;

export function createAttachments({ store, blobs, artifacts }: { store: Store; blobs: Blobs; artifacts: Artifacts }) {
  /** Stores the images, and gives `land` the writes that make them the thread's. */
  const attach = <Result>(thread: ThreadAddress, images: Image[], land: (writes: Write[]) => Promise<Result>) =>
    blobs.adding(async (add) => {
      const writes: Write[] = [];
      for (const { part, bytes } of images) {
        const key = imagePrefix(thread) + part.sha256;
        await add([bytes]);
        writes.push([key, JSON.stringify(part)], hold(part.sha256, key));
      }
      return land(writes);
    });

  return {
    /** Does what `turns.post` does, for a request whose input or history has the `part` of each of these images. */
    post(turns: Turns, caller: Caller, agent: Agent, posting: Posting, images: Image[]) {
      if (images.length === 0) return turns.post(caller, agent, posting);
      const given = posting.thread;
      const threadId = typeof given === "string" ? given : (given.id ?? newId("thr"));
      const thread = typeof given === "string" ? given : { ...given, id: threadId };
      return attach({ workspaceId: caller.workspaceId, agentId: agent.id, threadId }, images, (writes) =>
        turns.post(caller, agent, { ...posting, thread, rider: [...(posting.rider ?? []), ...writes] }),
      );
    },

    /** Keeps the images of a tool's result. */
    keep: (thread: ThreadAddress, images: Image[]): Promise<ImagePart[]> =>
      attach(thread, images, async (writes) => {
        if ((await store.get(keys.threads(thread) + thread.threadId)) !== undefined) store.stage(writes);
        return images.map(({ part }) => part);
      }),

    read: (thread: ThreadAddress, sha256: string) => readImage(store, blobs.folder, thread, sha256),

    /** Gives the artifact's path, or nothing when there is no room for it. */
    async spill(claims: SnapshotClaims, callId: string, text: string): Promise<string | undefined> {
      const { workspaceId, agentId, subject, threadId } = claims;
      const owner = { workspaceId, agentId, subject };
      const alongside = (): Write[] => [[outputOwnerKey(claims), JSON.stringify(owner)]];
      try {
        const path = `${outputFolder(threadId)}${callId}.txt`;
        return (await artifacts.write(owner, path, [Buffer.from(text)], { alongside })).path;
      } catch (error) {
        if (error instanceof WritError) return undefined;
        throw error;
      }
    },
  };
}
export type Attachments = ReturnType<typeof createAttachments>;
