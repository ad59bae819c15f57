import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { openLevelDisk } from "../../../daemon/store/level-disk.ts";
import { filesHolding } from "../../support/data-files.ts";

test("a scrub leaves a deleted value in no file, though reads go on meanwhile", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "writ-"));
  const disk = await openLevelDisk(folder);
  context.after(() => disk.close().then(() => rmSync(folder, { recursive: true })));
  const secret = randomBytes(12).toString("base64url");
  await disk.write(new Map(Array.from({ length: 3000 }, (_, index) => [`other/${index}`, "kept"])));
  await disk.write(new Map([["gone/a", secret]]));
  const reading = new AbortController();
  const readers = [1, 2, 3].map(async () => {
    while (!reading.signal.aborted) await disk.range({ prefix: "other/" });
  });
  await disk.write(new Map([["gone/a", null]]));
  await disk.scrub("gone/");
  const holders = filesHolding(folder, secret);
  reading.abort();
  await Promise.all(readers);
  assert.deepEqual(holders, []);
});
