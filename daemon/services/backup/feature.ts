/** Streams a backup of the running daemon: the store as of one moment, the files that it names, and the keys. */

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import Type from "typebox";
import { route } from "../../api/route.ts";
import { messageOf } from "../../errors.ts";
import type { Feature } from "../../feature.ts";
import { keysFolder } from "../../folders.ts";
import { KEY_FILE } from "../../keyring.ts";
import { FORMAT } from "../../store/level-disk.ts";
import type { Entry } from "../../store/store.ts";
import { VERSION } from "../../version.ts";
import { heldBy, openBlob } from "../artifacts/blobs.ts";
import type { Services } from "../services.ts";
import { type About, archiveOf, type Part, sliceOf, textPart } from "./archive.ts";

/** A file that has gone missing is sent empty, so that the reader reports it and the rest is still saved. */
async function* blobPart(folder: string, name: string): AsyncGenerator<Part> {
  const file = await openBlob(folder, name);
  try {
    const bytes = (await file?.stat())?.size ?? 0;
    yield { kind: "blob", name, bytes, body: file ? sliceOf(file, 0, bytes) : [] };
  } finally {
    await file?.close();
  }
}

async function* partsOf({ settings, blobs }: Services, pages: AsyncIterable<Entry[]>): AsyncGenerator<Part> {
  const about: About = { createdAt: new Date().toISOString(), version: VERSION, storeFormat: FORMAT };
  yield textPart("about", JSON.stringify(about));
  // The keys are read after the moment of the dump, so they include every one that signed anything in it.
  yield textPart("keys", await readFile(join(keysFolder(settings), KEY_FILE), "utf8"));
  let lastDigest = "";
  for await (const page of pages) {
    yield textPart("entries", JSON.stringify(page));
    for (const [key] of page) {
      const digest = heldBy(key) ?? lastDigest;
      if (digest !== lastDigest) yield* blobPart(blobs.folder, digest);
      lastDigest = digest;
    }
  }
}

export function backupFeature(services: Services): Feature {
  const { blobs, dump, limits, log } = services;
  const backup = route({
    method: "POST",
    path: "/v1/backup",
    summary: "Stream a backup of every workspace, with the artifacts and the keys",
    access: "operator",
    reply: Type.String({ contentMediaType: "application/octet-stream" }),
    async handle({ reply }) {
      const response = reply.hijack().raw;
      async function send(pages: AsyncIterable<Entry[]>): Promise<void> {
        response.setTimeout(limits.streamStallSeconds * 1000, () => response.destroy());
        response.writeHead(200, { "content-type": "application/octet-stream" });
        await pipeline(archiveOf(partsOf(services, pages)), response);
        log.info("A backup was taken");
      }
      try {
        await blobs.keepingAll(() => dump(send));
      } catch (error) {
        // Tidying up afterwards fails on a full disk, which takes nothing from the backup.
        if (response.writableFinished) return;
        // What did arrive lacks its checksum, so it cannot pass for a whole backup.
        response.destroy();
        log.warn(`A backup was cut short: ${messageOf(error)}`);
      }
    },
  });
  return { routes: [backup] };
}
