/** The providers' own clients must accept the mock, and the mock must refuse what the providers do. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { startMockModel } from "../../../support/mock-model.ts";

const input = { amount: 20 };
const usage = { inputTokens: 30, outputTokens: 4, cachedInputTokens: 20 };
const mock = await startMockModel(() => ({
  reasoning: "Hmm",
  text: ["On ", "it"],
  calls: [{ name: "refund", input }],
  usage,
}));
after(() => mock.close());

const settings = { baseURL: mock.baseUrl, apiKey: "unused", maxRetries: 0 };
const openai = new OpenAI(settings);
const anthropic = new Anthropic({ ...settings, baseURL: `http://${mock.host}` });
const hello = { role: "user", content: "Hi" } as const;
const schema = { type: "object", properties: {} } as const;

test("OpenAI's client reads a chat stream", async () => {
  const request = { model: "m", messages: [hello], stream_options: { include_usage: true } };
  const completion = await openai.chat.completions.stream(request).finalChatCompletion();
  const { content, tool_calls: calls } = completion.choices[0]!.message;
  assert.deepEqual([content, JSON.parse(calls![0]!.function.arguments)], ["On it", input]);
  assert.equal(completion.usage?.prompt_tokens_details?.cached_tokens, 20);
});

test("OpenAI's client reads a Responses stream, and its reasoning is checked when it comes back", async () => {
  const ask = (items: any[], instructions = "") =>
    openai.responses.stream({ model: "m", store: false, instructions, input: [hello, ...items] }).finalResponse();
  const { output, output_text: text } = await ask([]);
  assert.deepEqual([text, output.map(({ type }) => type)], ["On it", ["reasoning", "message", "function_call"]]);
  const history = [...output, { type: "function_call_output", call_id: (output[2] as any).call_id, output: "ok" }];
  await ask(history);
  await assert.rejects(ask(history, "Changed"), /400 Invalid signature/);
});

test("Anthropic's client reads a stream, and its thinking is checked when it comes back", async () => {
  const tools = [{ name: "refund", input_schema: schema }];
  const ask = (messages: any[], system?: string) =>
    anthropic.messages
      .stream({ model: "m", max_tokens: 99, system, tools, messages: [hello, ...messages] })
      .finalMessage();
  const { content, usage: counts } = (await ask([])) as any;
  assert.deepEqual([content[0].thinking, content[1].text, content[2].input], ["Hmm", "On it", input]);
  assert.deepEqual([counts.input_tokens, counts.cache_read_input_tokens, counts.output_tokens], [10, 20, 4]);
  const result = { type: "tool_result", tool_use_id: content[2].id, content: "ok" };
  const history = [
    { role: "assistant", content },
    { role: "user", content: [result] },
  ];
  await ask(history);
  await assert.rejects(ask(history, "Changed"), /400 .*Invalid signature/);
});

test("a request that breaks a provider's rule is refused and recorded", async () => {
  const called = (id: string, name = "a", json = "{}") => ({
    role: "assistant",
    tool_calls: [{ id, type: "function", function: { name, arguments: json } }],
  });
  const result = (id: string) => ({ role: "tool", tool_call_id: id, content: "ok" });
  const tool = (name: string) => ({ type: "function", function: { name, parameters: schema } });
  const cases: [RegExp, object][] = [
    [/no result in the very next/, { messages: [hello, called("x"), hello, result("x")] }],
    [/answers no open call/, { messages: [hello, result("x")] }],
    [/repeated/, { messages: [hello, called("x"), result("x"), called("x"), result("x")] }],
    [/call name a.b is illegal/, { messages: [hello, called("x", "a.b"), result("x")] }],
    [/JSON/, { messages: [hello, called("x", "a", '{"a":'), result("x")] }],
    [/is empty/, { messages: [hello, { role: "assistant", content: "" }, hello] }],
    [/id "x" is illegal/, { model: "mistral", messages: [hello, called("x"), result("x")] }],
    [/tool name a.b is illegal/, { tools: [tool("a.b")] }],
    [/more than 128/, { tools: Array.from({ length: 129 }, (_, position) => tool(`t${position}`)) }],
    [/max_completion_tokens/, { model: "gpt-5", max_tokens: 9 }],
    [/Unknown field/, { colour: "red" }],
  ];
  for (const [rule, fields] of cases) {
    const request = openai.chat.completions.create({ model: "m", stream: true, messages: [hello], ...fields });
    await assert.rejects(request, { status: 400, message: rule });
    assert.match(mock.violations.at(-1)!, rule);
  }
});
