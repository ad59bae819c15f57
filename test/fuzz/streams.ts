/** The model gateway reads bytes that come straight from the test, so that they can be split and broken anywhere. */

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import type { Message, ModelReply } from "../../actors/model-port.ts";
import { parseArguments } from "../../daemon/gateways/model/arguments.ts";
import { createModelGateway } from "../../daemon/gateways/model/gateway.ts";
import { flawIn } from "../../policy/json-limits.ts";
import { answered, user } from "../daemon/gateways/model/harness.ts";
import { runs } from "./runs.ts";
import { textFrom } from "./text.ts";

interface Said {
  pieces: string[];
  /** Each call's arguments, in pieces. */
  calls: string[][];
}

const chat = (delta: object, finish_reason?: string) => ({ choices: [{ delta, finish_reason }] });
const block = (index: number, content_block: object, deltas: object[]) => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
];
const done = (item: object) => ({ type: "response.output_item.done", item });

const EVENTS_OF: Record<string, (said: Said) => object[]> = {
  "openai-chat": ({ pieces, calls }) => [
    chat({ reasoning_details: [{ type: "reasoning.text", index: 0, text: "Hm", signature: "c2ln" }] }),
    ...pieces.map((content) => chat({ content })),
    ...calls.flatMap((json, index) => [
      chat({ tool_calls: [{ index, id: `id${index}`, function: { name: "tool" }, extra_content: { signed: true } }] }),
      ...json.map((piece) => chat({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]),
    { ...chat({}, "stop"), usage: { prompt_tokens: 9, completion_tokens: 5 } },
  ],
  "openai-responses": ({ pieces, calls }) => [
    done({ type: "reasoning", id: "rs", encrypted_content: "c2ln" }),
    ...pieces.map((delta) => ({ type: "response.output_text.delta", delta })),
    done({ type: "message", role: "assistant", content: [{ type: "output_text", text: pieces.join("") }] }),
    ...calls.map((json, index) =>
      done({ type: "function_call", call_id: `id${index}`, name: "tool", arguments: json.join("") }),
    ),
    { type: "response.completed", response: { usage: { input_tokens: 9, output_tokens: 5 } } },
  ],
  anthropic: ({ pieces, calls }) => [
    { type: "message_start", message: { usage: { input_tokens: 9 } } },
    ...block(0, { type: "thinking", thinking: "Hm" }, [{ type: "signature_delta", signature: "c2ln" }]),
    ...block(
      1,
      { type: "text", text: "" },
      pieces.map((text) => ({ type: "text_delta", text })),
    ),
    ...calls.flatMap((json, index) =>
      block(
        index + 2,
        { type: "tool_use", id: `id${index}`, name: "tool", input: {} },
        json.map((partial_json) => ({ type: "input_json_delta", partial_json })),
      ),
    ),
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 5 } },
  ],
};

function split<Whole extends string | Buffer>(whole: Whole, places: number[]): Whole[] {
  const ends = [...places.map((place) => place % (whole.length + 1)).sort((left, right) => left - right), whole.length];
  return ends.map((end, index) => whole.slice(ends[index - 1] ?? 0, end) as Whole);
}

const places = fc.array(fc.nat(), { maxLength: 8 });
const words = textFrom(["a", "{", "}", '"', "\\", "\n\n", "data: ", "[DONE]", "sk-", "語"], 4);
const input = fc
  .dictionary(words, fc.oneof(words, fc.jsonValue({ maxDepth: 2 })), { maxKeys: 3 })
  .filter((value) => flawIn(value) === undefined);
const said: fc.Arbitrary<Said> = fc.record({
  pieces: fc.array(words, { maxLength: 4 }),
  calls: fc.array(
    fc.tuple(input, places).map(([value, at]) => split(JSON.stringify(value), at)),
    { maxLength: 3 },
  ),
});

/** Stands for JSON that is too deep for `JSON.stringify` to write. */
const DEEP = "<deep>";
const bytesOf = (events: unknown[], newline = "\n") =>
  Buffer.from(
    events
      .map((event) => `data: ${JSON.stringify(event)}${newline}${newline}`)
      .join("")
      .replaceAll(`"${DEEP}"`, `${"[".repeat(10_000)}${"]".repeat(10_000)}`),
  );

/** Puts `value` in place of one of the events' fields, at any depth. */
function withField(events: unknown[], place: number, value: unknown): unknown[] {
  const copy = structuredClone(events);
  const fieldsOf = (parent: any): [any, string][] =>
    typeof parent === "object" && parent !== null
      ? Object.keys(parent).flatMap((key) => [[parent, key], ...fieldsOf(parent[key])])
      : [];
  const fields = fieldsOf(copy);
  const [parent, key] = fields[place % fields.length];
  parent[key] = value;
  return copy;
}

async function read(api: string, chunks: Buffer[], messages: Message[] = [user("Hi")]) {
  const seen = { deltas: "", sent: "" };
  async function* body() {
    yield* chunks;
  }
  async function send(request: { body: string }) {
    seen.sent = request.body;
    return { status: 200, headers: { "content-type": "text/event-stream" }, body: body() };
  }
  const credential = { hosts: ["model.test"], headers: {}, query: {}, secrets: ["sk-never-said"] };
  const gateway = createModelGateway({ egress: { send }, stallMs: 0, credential: async () => credential } as any);
  const model = { name: "one", api, baseUrl: "https://model.test/v1", model: "one", connection: "key" };
  const outcome = await gateway.respond(
    { config: { model } } as any,
    { system: "", messages, tools: [] },
    { signal: new AbortController().signal, onDelta: (text) => (seen.deltas += text) },
  );
  return { ...seen, ...(outcome as { reply?: ModelReply; failure?: { message: string } }) };
}

function assertWhole(reply: ModelReply | undefined, { pieces, calls }: Said) {
  assert.deepEqual(
    [reply?.text, reply?.calls.map(({ name, input, problem }) => [name, JSON.stringify(input), problem])],
    [pieces.join(""), calls.map((json) => ["tool", json.join(""), undefined])],
  );
}

for (const [api, eventsOf] of Object.entries(EVENTS_OF)) {
  test(`${api}: a reply is the same wherever its bytes are split`, () =>
    fc.assert(
      fc.asyncProperty(said, fc.constantFrom("\n", "\r\n", "\r"), places, async (whole, newline, at) => {
        const { reply, deltas } = await read(api, split(bytesOf(eventsOf(whole), newline), at));
        assertWhole(reply, whole);
        assert.equal(deltas, reply?.text);
      }),
      runs(15),
    ));

  test(`${api}: a stream that ends early gives no reply`, () =>
    fc.assert(
      fc.asyncProperty(said, fc.nat(), async (whole, place) => {
        const bytes = bytesOf(eventsOf(whole));
        const { failure } = await read(api, [bytes.subarray(0, place % bytes.lastIndexOf("}"))]);
        assert.match(failure?.message ?? "", /broke off|malformed/);
      }),
      runs(15),
    ));

  test(`${api}: a garbled stream is the provider's failure, or a reply that can be stored and sent back`, () => {
    const odd = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom(undefined, DEEP, 0, 1, 2, 3, "tool_use"));
    return fc.assert(
      fc.asyncProperty(said, fc.nat(), odd, fc.option(fc.nat(), { freq: 2 }), async (whole, place, value, repeated) => {
        const events = withField(eventsOf(whole), place, value);
        if (repeated !== null) events.splice(repeated % events.length, 0, events[repeated % events.length]);
        const { reply, failure } = await read(api, [bytesOf(events)]);
        if (reply === undefined) return assert.match(failure!.message, /^The (provider|reply)/);
        assert.equal(flawIn(reply), undefined);
        assert.ok([reply.usage.inputTokens, reply.usage.outputTokens].every(Number.isSafeInteger));
        const { sent } = await read(
          api,
          [],
          [user("Hi"), ...answered(JSON.parse(JSON.stringify(reply))), user("And?")],
        );
        const { messages, input: items } = JSON.parse(sent);
        const calls = (items ?? messages.flatMap((message: any) => message.tool_calls ?? message.content)).filter(
          (item: any) => ["function", "function_call", "tool_use"].includes(item.type),
        );
        assert.equal(calls.length, reply.calls.length);
      }),
      runs(60),
    );
  });
}

test("an integer in a call's arguments arrives digit for digit, or the call is refused", () => {
  const arrives = (id: bigint) => {
    const json = `{"note":"${id}","id":${id}}`;
    const { input, problem } = parseArguments(json);
    if (problem === undefined) assert.equal(JSON.stringify(input), json);
    else assert.ok(!Number.isSafeInteger(Number(id)), problem);
  };
  fc.assert(
    fc.property(fc.oneof(fc.bigInt(-(2n ** 64n), 2n ** 64n), fc.maxSafeInteger().map(BigInt)), arrives),
    runs(100),
  );
});

test("an Anthropic stream that uses an index twice has every call sent back", async () => {
  const events = EVENTS_OF.anthropic({ pieces: [], calls: [["{}"], ["{}"]] });
  const { reply } = await read("anthropic", [bytesOf(events.map((event) => ({ ...event, index: 0 })))]);
  assert.deepEqual(
    (reply!.native!.blocks as any[]).map(({ type }) => type),
    ["thinking", "tool_use", "tool_use"],
  );
});

test("reasoning that nests too deeply is dropped, and the reply is kept", async () => {
  const { reply } = await read("openai-chat", [
    bytesOf([chat({ content: "So", reasoning_details: [{ data: DEEP }] }, "stop")]),
  ]);
  assert.deepEqual([reply?.text, reply?.native], ["So", undefined]);
});
