import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import fc from "fast-check";
import { archiveOf, openArchive, UnusableBackup } from "../../daemon/services/backup/archive.ts";
import { runs } from "./runs.ts";

const DIGEST_BYTES = 32;
const part = fc.record({
  kind: fc.constantFrom("about", "entries", "blob", "keys"),
  name: fc.constantFrom(undefined, "0".repeat(64), "9f".repeat(32)),
  body: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
});
const parts = fc.array(part, { maxLength: 4 });
type Parts = typeof parts extends fc.Arbitrary<infer Value> ? Value : never;

const write = (given: Parts) =>
  buffer(archiveOf(Readable.from(given.map((each) => ({ ...each, bytes: each.body.length, body: [each.body] })))));

async function read(bytes: Buffer): Promise<Parts> {
  const file: any = {
    stat: async () => ({ isFile: () => true, size: bytes.length }),
    read: async (into: Buffer, offset: number, length: number, position: number) => ({
      bytesRead: bytes.subarray(position, position + length).copy(into, offset),
    }),
  };
  const found: Parts = [];
  for await (const { kind, name, body } of await openArchive(file)) {
    found.push({ kind, name, body: await buffer(Readable.from(body)) });
  }
  return found;
}

/** Takes out some bytes, perhaps all the rest, and puts in others. */
const damage = fc
  .tuple(fc.nat(), fc.constantFrom(0, 1, 1, 88, Infinity), fc.constantFrom("", "0", "9", " ", "\n", "-", "../", "\0"))
  .map(([place, removed, added]) => (bytes: Buffer) => {
    const at = place % (bytes.length + 1);
    return Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + removed)]);
  });

test("a backup reads back whole, and with any change it is refused", () =>
  fc.assert(
    fc.asyncProperty(parts, damage, async (given, spoil) => {
      const bytes = await write(given);
      assert.deepEqual(
        await read(bytes),
        given.map((each) => ({ ...each })),
      );
      if (!spoil(bytes).equals(bytes)) await assert.rejects(read(spoil(bytes)), UnusableBackup);
    }),
    runs(30),
  ));

test("a changed backup with a fresh checksum is refused, or gives parts that are named by a digest or not at all", () =>
  fc.assert(
    fc.asyncProperty(parts, damage, async (given, spoil) => {
      const content = spoil((await write(given)).subarray(0, -DIGEST_BYTES));
      const found = await read(Buffer.concat([content, createHash("sha256").update(content).digest()])).catch((error) =>
        assert.ok(error instanceof UnusableBackup, error),
      );
      if (!found) return;
      for (const { name = "" } of found) assert.match(name, /^([\da-f]{64})?$/);
      assert.equal((await write(found)).length, content.length + DIGEST_BYTES);
    }),
    runs(30),
  ));
