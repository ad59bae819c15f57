import assert from "node:assert/strict";
import { test } from "node:test";
import { groupCommit } from "../../../daemon/store/group-commit.ts";
import { commit } from "../../../daemon/store/store.ts";

test("once a write has failed, reads that should see it fail too, and only the disk's own view goes on", async () => {
  const store = groupCommit({
    get: async () => "old",
    range: async () => [["key", "old"]],
    write: () => Promise.reject(new Error("No space left on device")),
    scrub: async () => {},
    close: async () => {},
  });
  const reason = { code: "unavailable", message: /No space left on device/ };
  await assert.rejects(commit(store, [["key", "new"]]), reason);
  await assert.rejects(store.get("key"), reason);
  await assert.rejects(store.range({ prefix: "" }), reason);
  assert.equal(await store.durable.get("key"), "old");
});
