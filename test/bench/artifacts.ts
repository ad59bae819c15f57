import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { request } from "undici";
import { report, timeMs, withDaemon } from "./harness.ts";

const MIB = 2 ** 20;

export default () =>
  withDaemon({}, async (daemon) => {
    const agent = await daemon.admin.agent();
    const { key } = await daemon.admin.post("/v1/api-keys", { name: "bench" });
    const url = `${daemon.url}${agent.path}/artifacts/large.bin`;
    const headers = { authorization: `Bearer ${key}` };

    async function passThrough(mebibytes: number) {
      const [sent, received, block] = [createHash("sha256"), createHash("sha256"), randomBytes(MIB)];
      const blocks = Array.from({ length: mebibytes }, () => block);
      for (const each of blocks) sent.update(each);
      const upMs = await timeMs(async () => {
        const { statusCode, body } = await request(url, { method: "PUT", headers, body: Readable.from(blocks) });
        assert.equal(statusCode, 201, await body.text());
      });
      const downMs = await timeMs(async () => {
        for await (const chunk of (await request(url, { headers })).body) received.update(chunk);
      });
      assert.equal(received.digest("hex"), sent.digest("hex"));
      return { upMs, downMs };
    }

    // A turn makes sure that the workers have loaded, so that their memory is not counted as the artifact's.
    await agent.run("hello");
    await passThrough(0);
    const before = daemon.usage().memoryMb;
    const { upMs, downMs } = await passThrough(100);
    report("100 MiB in and out, peak memory added", daemon.usage().peakMemoryMb - before, "MB", { atMost: 50 });
    report("upload, fsync included", 100_000 / upMs, "MiB/s");
    report("download", 100_000 / downMs, "MiB/s");
  });
