import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { KEY_FILE, openKeyring } from "../../daemon/keyring.ts";
import { folderWith } from "../support/cli.ts";

test("keys that are another store's, or do not match each other, are refused", async (context) => {
  const stored = new Map();
  const store: any = {
    get: async (key) => stored.get(key),
    stage: (writes) => writes.forEach(([key, value]) => stored.set(key, value)),
    flush: async () => {},
  };
  const folder = folderWith(context);
  const { jwks } = await openKeyring(folder, store);
  const keys = JSON.parse(readFileSync(join(folder, KEY_FILE), "utf8"));
  const openWith = (change: object) => {
    writeFileSync(join(folder, KEY_FILE), JSON.stringify({ ...keys, ...change }));
    return openKeyring(folder, store);
  };
  await assert.rejects(openWith({ secretbox: keys.signingSeed }), /belong to another data folder/);
  for (const change of [{ signingSeed: keys.secretbox }, { signingSeed: "short" }, { publicKeys: [] }]) {
    await assert.rejects(openWith(change), /does not match its public key/);
  }
  assert.deepEqual((await openWith({})).jwks(), jwks());
});
