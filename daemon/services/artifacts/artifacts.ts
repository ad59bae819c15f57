/** Versioned files under an agent or one of its subjects. A path is only ever part of a key, and never of a file's name. */

import type { FileHandle } from "node:fs/promises";
import Type, { type Static } from "typebox";
import { notFound, WritError } from "../../errors.ts";
import type { Limits } from "../../settings.ts";
import { type Owner, ownedPrefix, ownerPrefix, seqKey } from "../../store/keys.ts";
import { pages, type Reader, readJson, type Store, type Write } from "../../store/store.ts";
import { checkVersion } from "../../validation.ts";
import { type Quota, type WriteOptions } from "../quota.ts";
import { type Blobs, type Chunks, hold, letGo, openBlob } from "./blobs.ts";
import { typeOfPath, UNKNOWN_TYPE } from "./media-types.ts";
import { checkPath } from "./paths.ts";

export const Artifact = Type.Object({
  path: Type.String(),
  version: Type.Integer({ description: "Counts the writes to this path" }),
  revision: Type.Integer({ description: "Counts the writes to all of its owner's artifacts" }),
  bytes: Type.Integer(),
  sha256: Type.String(),
  mediaType: Type.String(),
  createdAt: Type.String(),
});
export type Artifact = Static<typeof Artifact>;

/** By path: the latest version. */
export const latestPrefix = (owner: Owner) => `${ownerPrefix(owner)}artifact/`;
export const VERSIONS = "version";
/** By number. No path holds a tab, so one path's versions are never among another's. */
export const versionPrefix = (owner: Owner, path: string) => `${ownedPrefix(VERSIONS, owner)}${path}\t`;
const revisionKey = (owner: Owner) => `${ownerPrefix(owner)}revision`;

export const revisionOf = async (reader: Reader, owner: Owner) => Number((await reader.get(revisionKey(owner))) ?? 0);

function findArtifact(reader: Reader, owner: Owner, path: string, version?: number) {
  checkPath("path", path);
  const key = version === undefined ? latestPrefix(owner) + path : versionPrefix(owner, path) + seqKey(version);
  return readJson<Artifact>(reader, key);
}

/** The version that was the latest at one of the owner's revisions, unless it has been deleted since. */
export async function findArtifactAsOf(reader: Reader, owner: Owner, path: string, revision: number) {
  let found: Artifact | undefined;
  for (let low = 1, high = (await findArtifact(reader, owner, path))?.version ?? 0; low <= high; ) {
    const middle = Math.ceil((low + high) / 2);
    const candidate = await findArtifact(reader, owner, path, middle);
    if (candidate && candidate.revision <= revision) [found, low] = [candidate, middle + 1];
    else high = middle - 1;
  }
  return found;
}

/** Its record counts too, or empty files would be free. */
const weightOf = (artifact: Artifact) => artifact.bytes + Buffer.byteLength(JSON.stringify(artifact));

interface Needs {
  store: Store;
  blobs: Blobs;
  quota: Quota;
  limits: Limits;
}

export function createArtifacts({ store, blobs, quota, limits }: Needs) {
  /** Refuses a file before, or while, it is received. */
  async function checkFits(owner: Owner, bytes: number): Promise<void> {
    if (bytes > limits.artifactBytes) {
      throw new WritError("too_large", `An artifact may hold ${limits.artifactBytes} bytes (limits.artifactBytes).`);
    }
    await quota.checkRoom(owner, bytes);
  }

  async function* whileFitting(owner: Owner, chunks: Chunks) {
    let bytes = 0;
    for await (const chunk of chunks) {
      await checkFits(owner, (bytes += chunk.length));
      yield chunk;
    }
  }

  /** The bytes are on disk when this resolves, and the record is staged. */
  async function write(
    owner: Owner,
    path: string,
    chunks: Chunks,
    options: WriteOptions<Artifact> & { mediaType?: string } = {},
  ): Promise<Artifact> {
    checkPath("path", path);
    const { ifVersion, alongside, mediaType = typeOfPath(path) ?? UNKNOWN_TYPE } = options;
    return blobs.adding(async (add) => {
      const blob = await add(whileFitting(owner, chunks));
      return quota.change(owner, async () => {
        const { version = 0 } = (await findArtifact(store, owner, path)) ?? {};
        checkVersion("The artifact", version, ifVersion);
        const revision = (await revisionOf(store, owner)) + 1;
        const result = {
          path,
          version: version + 1,
          revision,
          ...blob,
          mediaType,
          createdAt: new Date().toISOString(),
        };
        const key = versionPrefix(owner, path) + seqKey(result.version);
        const writes: Write[] = [
          [key, JSON.stringify(result)],
          [latestPrefix(owner) + path, JSON.stringify(result)],
          [revisionKey(owner), String(revision)],
          hold(blob.sha256, key),
          ...(alongside?.(result) ?? []),
        ];
        return { writes, bytes: weightOf(result), result };
      });
    });
  }

  /** Deletes every version, and says whether there were any. */
  async function remove(owner: Owner, path: string, { ifVersion, alongside }: WriteOptions<boolean> = {}) {
    const digests = await quota.change(owner, async () => {
      const latest = await findArtifact(store, owner, path);
      checkVersion("The artifact", latest?.version, ifVersion);
      const prefix = versionPrefix(owner, path);
      const writes: Write[] = [[latestPrefix(owner) + path, null], ...(alongside?.(latest !== undefined) ?? [])];
      const planned = { writes, bytes: 0, result: new Set<string>() };
      for await (const page of pages(store, { prefix })) {
        for (const [number, value] of page) {
          const artifact: Artifact = JSON.parse(value);
          writes.push([prefix + number, null], ...letGo(artifact.sha256, prefix + number));
          planned.bytes -= weightOf(artifact);
          planned.result.add(artifact.sha256);
        }
      }
      return planned;
    });
    await blobs.free(digests);
    return digests.size > 0;
  }

  /** The caller closes the file. */
  async function open(reader: Reader, owner: Owner, path: string, version?: number): Promise<[Artifact, FileHandle]> {
    const artifact = await findArtifact(reader, owner, path, version);
    const file = artifact && (await openBlob(blobs.folder, artifact.sha256));
    if (artifact && file) return [artifact, file];
    throw notFound(version === undefined ? "artifact" : `version ${version} of the artifact`, path);
  }

  return { checkFits, write, delete: remove, open };
}
export type Artifacts = ReturnType<typeof createArtifacts>;
