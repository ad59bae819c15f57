import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, test } from "node:test";
import { assertRefused, call } from "../../support/daemon.ts";
import { followThread } from "../../support/follow-thread.ts";
import { inOrder } from "../../support/mock-model.ts";
import { daemon, setUp } from "./world.ts";

describe("a stream", () => {
  async function openThread(context: any, script?: any) {
    const world = await setUp(context, script);
    return { ...world, threadId: (await world.api.post(`${world.agent.path}/threads`)).id };
  }

  test("carries a reply's text while it is being written", async (context) => {
    const { api, agent, threadId } = await openThread(context, () => ({
      text: ["Hel", "lo\n\ndata: x"],
      fault: "stall",
    }));
    const stream = await followThread(api, agent, threadId);
    const turn = await agent.start("Hi", { threadId });
    const events = [...(await stream.until("delta")), await stream.next()];
    assert.deepEqual(
      events.map(({ event, id, turnId, data }) => [event, id, turnId, data.text]),
      [
        ["turn.queued", "1", turn.id, undefined],
        ["turn.started", "2", turn.id, undefined],
        ["delta", undefined, turn.id, "Hel"],
        ["delta", undefined, turn.id, "lo\n\ndata: x"],
      ],
    );
    assert.deepEqual([events[2].data.offset, events[3].data.offset], [0, 3]);
    stream.close();
    await api.post(`${agent.path}/turns/${turn.id}/cancel`);
  });

  test("puts each delta just before its own reply, however fast the steps", async (context) => {
    const step = (text: string) => ({ text: [text, "!"], calls: [{ name: "memory__list" }] });
    const { api, agent } = await openThread(context, inOrder(step("a"), step("b"), step("c"), "d"));
    for (const speaker of [agent, await api.agent()]) {
      const { id: threadId } = await api.post(`${speaker.path}/threads`);
      const stream = await followThread(api, speaker, threadId);
      await speaker.run(call("memory.list"), { threadId });
      let text = "";
      for (const { type, data } of await stream.until("turn.completed").finally(stream.close)) {
        if (type !== "delta") assert.equal(text, type === "model.responded" ? data.text : "");
        text = type === "delta" ? text + data.text : "";
      }
    }
  });

  test("has no gap and no repeat when its reader reconnects all through a burst", async (context) => {
    const { api, agent, threadId } = await openThread(context);
    const burst = Promise.all(Array.from({ length: 20 }, () => agent.run(call("memory.list"), { threadId })));
    const seen: any[] = [];
    for (let round = 0; seen.length < 20 * 7; round++) {
      const stream = await followThread(api, agent, threadId, seen.at(-1)?.id);
      for (const goal = Math.min(20 * 7, seen.length + 1 + ((round * 7) % 11)); seen.length < goal; ) {
        const event = await stream.next();
        if (event.type !== "delta") seen.push(event);
      }
      stream.close();
    }
    await burst;
    const { data } = await api.get(`${agent.path}/threads/${threadId}/events?limit=1000`);
    assert.deepEqual(
      seen.map(({ id, hash }) => [Number(id), hash]),
      data.map(({ seq, hash }: any) => [seq, hash]),
    );
  });

  test("drops a reader that has stopped reading, and the turns go on", async (context) => {
    const { api, agent, threadId } = await openThread(context);
    const path = `${agent.path}/threads/${threadId}/events`;
    const socket = connect(join(daemon.settings.data, "admin.sock")).pause();
    socket.write(
      `GET ${path} HTTP/1.1\r\nHost: writ\r\nWrit-Workspace: ${api.id}\r\nAccept: text/event-stream\r\n\r\n`,
    );
    const turn = await agent.run("Hi", { threadId, metadata: { padding: "x".repeat(2 ** 21) } });
    assert.equal(turn.status, "completed");
    // A reader that does not read learns that it was dropped only by writing. HTTP ignores these empty lines.
    const probe = setInterval(() => socket.write("\r\n"), 50);
    const [error] = await once(socket, "error").finally(() => clearInterval(probe));
    assert.match(error.code, /EPIPE|ECONNRESET/);
  });

  test("closes at once when its key is deleted or narrowed", async (context) => {
    const { api, agent, threadId } = await openThread(context);
    const [deleted, narrowed] = [await api.key(), await api.key()];
    const streams = [await followThread(deleted, agent, threadId), await followThread(narrowed, agent, threadId)];
    await api.delete(`/v1/api-keys/${deleted.keyId}`);
    await api.patch(`/v1/api-keys/${narrowed.keyId}`, { scopes: ["publish"] });
    for (const stream of streams) assert.equal(await stream.next(), undefined);
  });

  test("refuses a Last-Event-ID that is no seq", async (context) => {
    const { api, agent, threadId } = await openThread(context);
    const headers = { accept: "text/event-stream", "last-event-id": "latest" };
    assertRefused(await api.send("GET", `${agent.path}/threads/${threadId}/events`, undefined, headers), 400, /seq/);
  });
});
