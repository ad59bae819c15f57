/** Streams as real servers send them, which is often not as their specifications say. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import type { ModelReply } from "../../../../actors/model-port.ts";
import { answered, connect, KEY, user } from "./harness.ts";

const DONE = "data: [DONE]\n\n";
const delta = (fields: object) => ({ choices: [{ delta: fields }] });
const finish = (reason: string) => ({ choices: [{ delta: {}, finish_reason: reason }] });
const fragment = (place: object, name?: string, json?: unknown) =>
  delta({ tool_calls: [{ ...place, function: { name, arguments: json } }] });
const callsOf = ({ calls }: ModelReply) =>
  calls.map(({ name, input, problem }) => problem ?? name + JSON.stringify(input));

describe("a chat stream", () => {
  const [ONE, TWO] = ['{"n":1}', '{"n":2}'];
  const shapes = {
    "no index": [fragment({ id: "x" }, "a", ONE), fragment({ id: "y" }, "a", TWO)],
    "no index and blank ids": [fragment({ id: "" }, "a", ONE), fragment({ id: "" }, "a", TWO)],
    "no index, in pieces": [
      fragment({ id: "x" }, "a", '{"n"'),
      fragment({}, "", ":1}"),
      fragment({ id: "y" }, "a", TWO),
    ],
    "index 0 for every call": [fragment({ index: 0, id: "x" }, "a", ONE), fragment({ index: 0, id: "y" }, "a", TWO)],
    "one index and one id": [fragment({ index: 0, id: "x" }, "a", ONE), fragment({ index: 0, id: "x" }, "a", TWO)],
    "no ids": [fragment({ index: 1 }, "a", ONE), fragment({ index: 2, id: null }, "a", TWO)],
    "arguments as objects": [fragment({ index: 0 }, "a", { n: 1 }), fragment({ index: 1 }, "a", { n: 2 })],
    "interleaved calls that repeat their id and name": [
      fragment({ index: 0, id: "x" }, "a", '{"n"'),
      fragment({ index: 1, id: "y" }, "a", '{"n"'),
      fragment({ index: 0, id: "x" }, "a", ":1}"),
      fragment({ index: 1, id: "y" }, "a", ":2}"),
    ],
  };
  for (const [name, frames] of Object.entries(shapes)) {
    test(`with ${name} gives both calls, though it ends with "stop"`, async (t) => {
      const { reply } = await connect(t, "openai-chat");
      assert.deepEqual(callsOf(await reply({ frames: [...frames, finish("stop"), DONE] })), [`a${ONE}`, `a${TWO}`]);
    });
  }

  test("may hold comments, CRLF, unknown events, null fields and several usages, and lack an ending", async (t) => {
    const { reply } = await connect(t, "openai-chat");
    const { text, usage } = await reply({
      frames: [
        ": PROCESSING\n\n",
        { type: "news", choices: [] },
        `data:${JSON.stringify(delta({ content: "A", tool_calls: null }))}\r\n\r\n`,
        { ...delta({ content: [{ type: "text", text: "B" }] }), usage: { prompt_tokens: 9, completion_tokens: 1 } },
        finish("stop"),
        `data: ${JSON.stringify({ choices: null, usage: { prompt_tokens: 9, completion_tokens: 2, total_tokens: 50 } })}`,
      ],
    });
    assert.deepEqual([text, usage], ["AB", { inputTokens: 9, outputTokens: 41 }]);
  });

  test("is over at [DONE], though the server holds it open", async (t) => {
    const { reply } = await connect(t, "openai-chat");
    assert.equal((await reply({ frames: [delta({ content: "A" }), finish("stop"), DONE], hold: true })).text, "A");
  });

  test("fails when it ends early, is garbled, reports an error or is filtered", async (t) => {
    const { failure } = await connect(t, "openai-chat");
    const call = fragment({ index: 0, id: "x" }, "a", ONE);
    const cases: [string, ...(object | string)[]][] = [
      ["transient"],
      ["transient", delta({ content: "Half a sen" }), DONE],
      ["transient", call],
      ["transient", fragment({ index: 0, id: "x" }, "a", ""), DONE],
      ["transient", call, "data: {oops\n\n", finish("tool_calls")],
      ["transient", call, finish("error"), DONE],
      ["transient", call, { error: { code: 502, message: "Upstream died" } }, finish("tool_calls")],
      ["overflow", { error: { code: 400, type: "exceed_context_size_error", message: "Too long" } }],
      ["rejected", call, finish("content_filter"), DONE],
    ];
    for (const [kind, ...frames] of cases) assert.equal((await failure({ frames })).kind, kind, JSON.stringify(frames));
  });

  test("that is no stream at all points at the baseUrl, or gives the error in it", async (t) => {
    const { failure } = await connect(t, "openai-chat");
    assert.match((await failure({ status: 200, message: "No such model" })).message, /No such model/);
    const { failure: notEvents, mock } = await connect(t, "anthropic");
    mock.script = () => ({ frames: ["<html>"], headers: { "content-type": "text/html" } });
    assert.match((await notEvents(undefined)).message, /not an event stream.*baseUrl/);
  });

  test("is given up when it is too long or holds too many calls", async (t) => {
    const { failure, last } = await connect(t, "openai-chat");
    const megabyte = delta({ content: "x".repeat(1 << 20) });
    assert.match((await failure({ frames: Array(5).fill(megabyte), hold: true })).message, /longer than/);
    await last().closed;
    assert.match((await failure({ calls: Array(257).fill({ name: "a" }) })).message, /more than 256/);
  });

  test("is given up when it falls silent", async (t) => {
    const { failure } = await connect(t, "openai-chat", 1);
    const { kind, message } = await failure({ text: "So", fault: "stall" });
    assert.deepEqual([kind, /stalled/.test(message)], ["transient", true]);
  });

  test("is given up after a long time of nothing but keep-alives", async (t) => {
    const { failure } = await connect(t, "openai-chat");
    let nowMs = Date.now();
    t.mock.method(Date, "now", () => (nowMs += 3_600_000));
    const { kind, message } = await failure({ frames: [": wait\n\n"], hold: true });
    assert.deepEqual([kind, /only keep-alives/.test(message)], ["transient", true]);
  });

  test("has Gemini's signatures and DeepSeek's reasoning sent back as they came", async (t) => {
    const { reply, last } = await connect(t, "openai-chat");
    const signature = { google: { thought_signature: "c2ln" } };
    const calls = [fragment({ id: "x", extra_content: signature }, "a", ONE), fragment({ id: "y" }, "a", TWO)];
    const thinking = (...pieces: string[]) => pieces.map((piece) => delta({ reasoning_content: piece }));
    const first = await reply({ frames: [...thinking("Let ", "me"), ...calls, finish("stop")] });
    await reply("Ok", { messages: [user("Hi"), ...answered(JSON.parse(JSON.stringify(first)))] });
    const sent = last().body.messages[2];
    assert.deepEqual(
      [sent.reasoning_content, ...sent.tool_calls.map((call: any) => call.extra_content)],
      ["Let me", signature, undefined],
    );
    const leaking = await reply({ frames: [...thinking(KEY.slice(0, 9), KEY.slice(9)), ...calls, finish("stop")] });
    assert.equal(leaking.native, undefined);
  });
});

describe("an Anthropic stream", () => {
  const start = (index: number, block: object) => ({ type: "content_block_start", index, content_block: block });
  const stop = (reason: string, usage = {}) => ({ type: "message_delta", delta: { stop_reason: reason }, usage });

  test("keeps redacted thinking in its place, skips what is unknown, and adds up the cached tokens", async (t) => {
    const { reply, last } = await connect(t, "anthropic");
    const hidden = { type: "redacted_thinking", data: "opaque" };
    const use = { type: "tool_use", id: "toolu_1", name: "a", input: { n: 1 } };
    const usage = { input_tokens: 5, cache_read_input_tokens: 70, cache_creation_input_tokens: 25, output_tokens: 1 };
    const first = await reply({
      frames: [
        { type: "message_start", message: { usage } },
        { type: "something_new" },
        start(0, hidden),
        start(1, { type: "text", text: "" }),
        start(2, { type: "thinking", thinking: "unsigned", signature: "" }),
        start(3, use),
        stop("tool_use", { input_tokens: null, output_tokens: 9 }),
      ],
    });
    assert.deepEqual(first.usage, { inputTokens: 100, outputTokens: 9, cachedInputTokens: 70, cacheWriteTokens: 25 });
    await reply("Ok", { messages: [user("Hi"), ...answered(first)] });
    assert.deepEqual(last().body.messages[1].content, [hidden, use]);
  });

  test("is final at a refusal, and cut short at a full window", async (t) => {
    const { reply, failure } = await connect(t, "anthropic");
    assert.equal((await failure({ frames: [stop("refusal")] })).kind, "rejected");
    assert.equal((await reply({ frames: [stop("model_context_window_exceeded")] })).truncated, true);
  });
});

describe("a Responses stream", () => {
  const done = (item: object) => ({ type: "response.output_item.done", item });
  const completed = (response = {}) => ({ type: "response.completed", response });
  const said = { type: "message", role: "assistant", content: [{ type: "output_text", text: "So" }] };
  const call = { type: "function_call", call_id: "c", name: "a", arguments: "{}" };

  test("has its phase sent back, but no reasoning that came without content", async (t) => {
    const { reply, last } = await connect(t, "openai-responses");
    const items = [
      { type: "reasoning", id: "rs_1" },
      { ...said, id: "msg_1", phase: "commentary" },
      { ...call, id: "fc_1" },
    ];
    const first = await reply({ frames: [...items.map(done), completed()] });
    await reply("Ok", { messages: [user("Hi"), ...answered(first)] });
    assert.deepEqual(last().body.input.slice(1, 3), [{ ...said, phase: "commentary" }, call]);
  });

  test("may give its items only at the end", async (t) => {
    const { reply } = await connect(t, "openai-responses");
    const whole = await reply({ frames: [completed({ output: [said, call] })] });
    assert.deepEqual([whole.text, callsOf(whole)], ["So", ["a{}"]]);
  });

  test("gives no call that is unfinished, or whose response never completed", async (t) => {
    const { reply, failure } = await connect(t, "openai-responses");
    assert.deepEqual((await reply({ frames: [done({ ...call, status: "incomplete" }), completed()] })).calls, []);
    assert.equal((await failure({ frames: [done(call)] })).kind, "transient");
    const unfinished = [{ type: "response.output_item.added", item: call }, DONE];
    assert.equal((await failure({ frames: unfinished })).kind, "transient");
    const failed = {
      type: "response.failed",
      response: { error: { code: "context_length_exceeded", message: "Long" } },
    };
    assert.equal((await failure({ frames: [failed] })).kind, "overflow");
  });
});
