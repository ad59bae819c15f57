import assert from "node:assert/strict";
import { describe, test } from "node:test";
import type { Message, Part } from "../../../../actors/model-port.ts";
import { RESERVED_OPTIONS, targetOf } from "../../../../daemon/gateways/model/target.ts";
import { inOrder } from "../../../support/mock-model.ts";
import { APIS, answered, connect, KEY, text, user } from "./harness.ts";

const refund = { name: "billing__refund", input: { amount: 20 } };
const image = (sha256: string, mediaType = "image/png"): Part => ({ type: "image", mediaType, sha256 });

for (const api of APIS) {
  describe(api, () => {
    test("streams text, makes calls and sends their results back", async (t) => {
      const { reply, last } = await connect(t, api);
      const deltas: string[] = [];
      const usage = { inputTokens: 100, outputTokens: 7, cachedInputTokens: 60 };
      const calls = [{ ...refund, id: "theirs" }, { name: "billing__refund" }];
      const first = await reply({ text: ["On ", "it 😀"], calls, usage }, { onDelta: (delta) => deltas.push(delta) });
      assert.deepEqual([first.text, deltas, first.usage], ["On it 😀", ["On ", "it 😀"], usage]);
      assert.deepEqual(
        first.calls.map(({ input }) => input),
        [{ amount: 20 }, {}],
      );
      assert.equal(last().headers.authorization, `Bearer ${KEY}`);
      await reply("Done.", { messages: [user("Hi"), ...answered(first)] });
      assert.deepEqual(
        [last().system, last().results[0]!.id, last().results[1]!.text],
        ["Be brief.", "theirs", "done"],
      );
    });

    test("answers calls whose ids are repeated, blank or illegal, in one reply and the next", async (t) => {
      const { reply, last } = await connect(t, api);
      const calls = ["same", "same", "", "a b/".repeat(30)].map((id) => ({ ...refund, id }));
      const messages = [user("Hi")];
      for (let step = 0; step < 3; step++) messages.push(...answered(await reply({ calls }, { messages })));
      const callIds = messages.flatMap((message) => (message.role === "tool" ? [message.callId] : []));
      assert.equal(new Set(callIds).size, 12);
      assert.equal(last().messages.filter(({ role }) => role === "tool").length, 8);
    });

    test("marks arguments that are not a sound JSON object, and never sends them back", async (t) => {
      const { reply, last } = await connect(t, api);
      const inputs = [
        '{"a":1,}',
        "[1]",
        "null",
        '{"a":1e999}',
        '{"b":"\\"","id":9007199254740993}',
        `${'{"a":'.repeat(99)}1${"}".repeat(99)}`,
      ];
      const first = await reply({ calls: inputs.map((input) => ({ name: "9 bad.name!".repeat(9), input })) });
      assert.deepEqual(
        first.calls.map(({ input, problem }) => [input, typeof problem]),
        inputs.map(() => [{}, "string"]),
      );
      await reply("Sorry.", { messages: [user("Hi"), ...answered(first)] });
      assert.deepEqual(
        last().messages[1]!.calls.map(({ input }) => input),
        inputs.map(() => ({})),
      );
    });

    test("makes any transcript acceptable: blanks, runs of one role, half characters, no tools now", async (t) => {
      const { reply, last } = await connect(t, api);
      const calls = [{ callId: "call_1", name: "billing.refund", input: { note: "\ud83d" } }];
      const messages = [
        ...answered({ text: "Welcome", calls: [] }),
        user(" "),
        ...answered({ text: "", calls: [] }),
        user("cut \ud83d, kept \\ud83d"),
        user("again"),
        ...answered({ text: "\n", calls }, [text("")]),
        user("and now?"),
        ...answered({ text: "Well", calls: [] }),
      ];
      await reply("Fine.", { messages, tools: [], system: "", model: { options: { tool_choice: "auto" } } });
      assert.deepEqual(last().tools, []);
      assert.ok(last().messages.some((message) => message.text.includes("cut \ufffd, kept \\ud83d")));
      await reply("Fine.", { messages, model: { model: "mistral-large" } });
    });

    test("offers any tool schema, and asks for any output schema", async (t) => {
      const { reply, last } = await connect(t, api);
      const anyOf = [{ required: ["list"] }];
      const input = { $schema: "x", type: "object", properties: { list: { type: "array" } }, anyOf };
      await reply("[]", { tools: [{ name: "a", description: "", input }], outputSchema: { type: "array" } });
      assert.ok(last().tools[0]!.description.includes(JSON.stringify(anyOf)));
      assert.match(last().system, /^Be brief\.\n\n.*\n\{"type":"array"\}$/);
    });

    test("sends reasoning back to the same model after the same prefix, and otherwise goes on without", async (t) => {
      const { reply, last } = await connect(t, api);
      const messages = [user("Hi")];
      messages.push(...answered(await reply({ reasoning: "one", text: "So", calls: [refund] }, { messages })));
      messages.push(...answered(await reply({ reasoning: "two", text: "Done" }, { messages })), user("More"));
      const sentWith = async (change: object) => {
        await reply("Ok", { messages, ...change });
        return last().messages.flatMap(({ reasoning }) => reasoning?.text ?? []);
      };
      assert.deepEqual(await sentWith({}), ["one", "two"]);
      assert.deepEqual(await sentWith({ messages: JSON.parse(JSON.stringify(messages)) }), ["one", "two"]);
      assert.deepEqual(await sentWith({ system: "Be kind." }), []);
      assert.deepEqual(await sentWith({ tools: [] }), []);
      assert.deepEqual(await sentWith({ model: { model: "two" } }), []);
      assert.deepEqual(await sentWith({ messages: [user("A summary"), ...messages.slice(1)] }), []);
      for (const other of APIS.filter((each) => each !== api))
        assert.deepEqual(await sentWith({ model: { api: other } }), []);
      assert.deepEqual(await sentWith({}), ["one", "two"]);
    });

    test("keeps no reasoning that leads to nothing", async (t) => {
      const { reply } = await connect(t, api);
      assert.equal((await reply({ reasoning: "Hmm" })).native, undefined);
    });

    test("shows images from users and tools, and a note for one that it cannot", async (t) => {
      const { reply, last } = await connect(t, api);
      const messages: Message[] = [{ role: "user", content: [image("one"), image("lost"), image("x", "image/tiff")] }];
      messages.push(...answered(await reply({ reasoning: "Look", calls: [refund] }, { messages }), [image("two")]));
      await reply("Ok", { messages });
      const shown = last().messages.flatMap(({ images }) => images);
      assert.deepEqual(shown, [`data:image/png;base64,${btoa("one")}`, `data:image/png;base64,${btoa("two")}`]);
      assert.equal(last().messages[0]!.text.match(/could not be shown/g)?.length, 2);
      assert.equal(last().messages[1]!.reasoning?.text, "Look");
    });

    test("asks again without an image or old reasoning that the provider refuses", async (t) => {
      const { reply, mock, last } = await connect(t, api);
      const messages = [user("Hi")];
      messages.push(...answered(await reply({ reasoning: "Look", calls: [refund] }, { messages }), [image("bad")]));
      const refusals = ["Could not process image", "Invalid signature"].map((message) => ({ status: 400, message }));
      mock.script = inOrder(...refusals, "Ok");
      assert.equal((await reply(undefined, { messages })).text, "Ok");
      assert.ok(last().messages.every(({ images, reasoning }) => images.length === 0 && reasoning === undefined));
    });

    test("asks again without images when told that only text is allowed", async (t) => {
      const { reply, mock } = await connect(t, api);
      mock.script = inOrder({ status: 400, message: "Output of tool call should be 'Input text'" }, "Ok");
      assert.equal((await reply(undefined, { messages: [{ role: "user", content: [image("one")] }] })).text, "Ok");
    });

    test("yields no call from a reply that was cut, failed or reached the cap", async (t) => {
      const { reply, failure } = await connect(t, api);
      for (const fault of ["cut", "error"] as const) {
        const { kind, usage } = await failure({ text: "Refunding now", calls: [refund], fault });
        assert.deepEqual([kind, usage?.estimated, usage!.outputTokens > 1], ["transient", true, true]);
      }
      const honest = await reply({ text: "So", calls: [refund], truncated: true });
      const disguised = await reply({ text: "So", calls: [refund] }, { maxOutputTokens: 5 });
      for (const cut of [honest, disguised]) assert.deepEqual([cut.text, cut.calls, cut.truncated], ["So", [], true]);
    });

    test("estimates usage that is not reported", async (t) => {
      const { reply } = await connect(t, api);
      const { usage } = await reply({ text: "x".repeat(400), usage: null }, { messages: [user("y".repeat(4000))] });
      assert.deepEqual([usage.estimated, usage.outputTokens, Math.floor(usage.inputTokens / 1000)], [true, 100, 1]);
    });

    test("keeps a secret that is split over deltas out of text, calls and reasoning", async (t) => {
      const { reply } = await connect(t, api);
      let streamed = "";
      const answer = {
        text: `Key ${KEY} sk`.split(""),
        calls: [{ name: "a", input: { k: KEY } }],
        reasoning: `It is ${KEY}`,
      };
      const result = await reply(answer, { onDelta: (delta) => (streamed += delta) });
      assert.deepEqual([streamed, result.text], ["Key [redacted] sk", "Key [redacted] sk"]);
      assert.deepEqual([result.calls[0]!.input, result.native], [{ k: "[redacted]" }, undefined]);
    });

    test("adds options, but none that would change the conversation, the stream or the cap", async (t) => {
      const { reply, last } = await connect(t, api);
      const options = {
        service_tier: "auto",
        ...Object.fromEntries([...RESERVED_OPTIONS].map((name) => [name, "mine"])),
      };
      await reply("Ok", { model: { options, maxOutputTokens: 900, model: "gpt-5" } });
      assert.deepEqual([last().body.service_tier, last().maxOutputTokens], ["auto", 900]);
      assert.doesNotMatch(JSON.stringify(last().body), /mine/);
      await reply("Ok", { model: { maxOutputTokens: 900 }, maxOutputTokens: 50 });
      assert.equal(last().maxOutputTokens, 50);
    });
  });
}

describe("anthropic's own fields", () => {
  test("caching is on unless turned off, and thinking always fits under the cap", async (t) => {
    const { reply, last } = await connect(t, "anthropic");
    await reply("Ok");
    assert.deepEqual(
      [last().body.cache_control, last().body.system[0].cache_control],
      Array(2).fill({ type: "ephemeral" }),
    );
    const model = { options: { cache_control: null, thinking: { type: "enabled", budget_tokens: 10_000 } } };
    await reply("Ok", { model });
    assert.deepEqual(last().body.thinking, model.options.thinking);
    assert.doesNotMatch(JSON.stringify(last().body), /cache_control/);
    await reply("Ok", { model, maxOutputTokens: 500 });
    assert.equal(last().body.thinking, undefined);
  });
});

describe("a chat provider that is known by its host", () => {
  const apiAt = (baseUrl: string) =>
    targetOf({ name: "a", api: "openai-chat", baseUrl, model: "m", trusted: false }).api;

  test("gets its own cap field, signatures and stream options", () => {
    const call = { options: {}, maxOutputTokens: 9, toolless: false, hasCalls: false };
    assert.deepEqual(apiAt("https://api.openai.com/v1").settings(call), { max_completion_tokens: 9 });
    assert.deepEqual(apiAt("https://openrouter.ai/api/v1").settings(call), { max_tokens: 9 });
    assert.equal(apiAt("https://api.mistral.ai/v1").opening("", []).fields.stream_options, undefined);
    const foreign = { text: "", calls: [{ id: "x", ...refund }], native: undefined };
    const gemini = apiAt("https://generativelanguage.googleapis.com/v1beta/openai");
    assert.match(JSON.stringify(gemini.reply(foreign)), /skip_thought_signature_validator/);
  });
});

describe("a failure", () => {
  test("is sorted by what could help, and uses no tokens when it is an HTTP error", async (t) => {
    const { failure } = await connect(t, "openai-chat");
    const cases: [number, string, string, string?][] = [
      ...[408, 409, 429, 500, 503, 529].map((status): [number, string, string] => [status, "transient", "Busy"]),
      ...[400, 401, 402, 403, 404].map((status): [number, string, string] => [status, "rejected", "No"]),
      [429, "rejected", "Out of credit", "insufficient_quota"],
      [429, "transient", "This exceeds the maximum tokens per minute"],
      [400, "overflow", "Too long", "context_length_exceeded"],
      [400, "overflow", "Too long", "exceed_context_size_error"],
      [400, "overflow", "prompt is too long: 9 tokens > 8 maximum"],
      [500, "overflow", "This model's maximum context length is 8"],
      [400, "overflow", "The input token count exceeds the maximum"],
      [400, "rejected", "max_tokens exceeds the maximum for this model"],
      [413, "overflow", "Too large"],
    ];
    for (const [status, kind, message, code] of cases) {
      const found = await failure({ status, message, code });
      assert.deepEqual([found.kind, found.usage, found.message.includes(message)], [kind, undefined, true], message);
    }
  });

  test("says how long to wait, in any of the three ways that a provider may", async (t) => {
    const { failure } = await connect(t, "anthropic");
    const waitMs = async (headers: Record<string, string>) => (await failure({ status: 429, headers })).retryAfterMs;
    assert.equal(await waitMs({ "retry-after": "2" }), 2000);
    assert.equal(await waitMs({ "retry-after": "2", "retry-after-ms": "1500" }), 1500);
    assert.equal(Math.round((await waitMs({ "retry-after": new Date(Date.now() + 3.6e6).toUTCString() }))! / 6e5), 6);
    assert.equal(await waitMs({}), undefined);
  });

  test("quotes the provider briefly, with no secret and no control character", async (t) => {
    const { failure } = await connect(t, "openai-chat");
    const { message } = await failure({ status: 401, message: `Bad key\n\u001b${KEY}${"!".repeat(9000)}` });
    assert.match(message, /^The provider answered 401: Bad key \[redacted\]!{400,500}…$/);
  });

  test("of the catalog entry or its connection is final, and sends nothing", async (t) => {
    const { failure, mock } = await connect(t, "openai-chat");
    const cases = [
      [{ trusted: false }, /private or reserved/],
      [{ connection: "broken" }, /has no secret/],
      [{ connection: "elsewhere" }, /add that to its hosts/],
      [{ baseUrl: "nowhere" }, /not a URL/],
    ] as const;
    for (const [model, expected] of cases) {
      const { kind, message, usage } = await failure("Ok", { model });
      assert.deepEqual([kind, usage], ["rejected", undefined]);
      assert.match(message, expected);
    }
    assert.equal(mock.requests.length, 0);
  });

  test("by cancelling closes the stream and counts what was used", async (t) => {
    const { failure, last } = await connect(t, "openai-chat");
    const controller = new AbortController();
    const options = { signal: controller.signal, onDelta: () => controller.abort() };
    const { kind, usage } = await failure({ text: "12345678", fault: "stall" }, options);
    assert.deepEqual([kind, usage?.outputTokens], ["rejected", 2]);
    await last().closed;
  });
});

describe("builtin/script", () => {
  test("turns call lines into calls, reports their results, and otherwise explains itself", async (t) => {
    const { reply, mock } = await connect(t, "script");
    const lines = 'Please:\r\n call billing.refund {"amount":20} \r\ncall me later\ncall memory.list\ncall a.b {oops';
    const first = await reply(undefined, { messages: [user("call old.one"), user(lines)] });
    assert.deepEqual(
      first.calls.map(({ name, input, problem }) => [name, input, problem !== undefined]),
      [
        ["billing.refund", { amount: 20 }, false],
        ["memory.list", {}, false],
        ["a.b", {}, true],
      ],
    );
    const shown = [
      ["ok", '{"refunded":20}'],
      ["denied", "denied: No."],
      ["error", "Bad JSON."],
    ] as const;
    const results = first.calls.map(({ callId, name }, at): Message => {
      return { role: "tool", callId, name, status: shown[at]![0], content: [text(shown[at]![1])] };
    });
    const second = await reply(undefined, { messages: [user(lines), answered(first)[0]!, ...results] });
    assert.equal(second.text, 'billing.refund: ok {"refunded":20}\nmemory.list: denied: No.\na.b: error: Bad JSON.');
    assert.deepEqual(second.usage, { inputTokens: 0, outputTokens: 0 });
    assert.match((await reply(undefined)).text, /call NAMESPACE\.TOOL/);
    assert.equal(mock.requests.length, 0);
  });
});
