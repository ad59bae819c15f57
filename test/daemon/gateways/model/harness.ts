import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import type { Message, ModelOptions, ModelReply, ModelRequest, Part } from "../../../../actors/model-port.ts";
import { createEgress } from "../../../../daemon/gateways/egress/egress.ts";
import { createModelGateway } from "../../../../daemon/gateways/model/gateway.ts";
import type { FrozenModel } from "../../../../policy/model-entry.ts";
import { type MockReply, startMockModel } from "../../../support/mock-model.ts";

export const APIS = ["openai-chat", "openai-responses", "anthropic"] as const;
export const KEY = "sk-test-4f9a1c77e2";

const TOOLS = [{ name: "billing__refund", description: "Refunds", input: { type: "object" } }];

export const text = (content: string): Part => ({ type: "text", text: content });
export const user = (content: string): Message => ({ role: "user", content: [text(content)] });

/** A reply as the transcript holds it, with a result for each of its calls. */
export function answered(
  { text: said, calls, native }: Omit<ModelReply, "usage">,
  content = [text("done")],
): Message[] {
  const results = calls.map(({ callId, name }): Message => ({ role: "tool", callId, name, status: "ok", content }));
  return [{ role: "assistant", text: said, calls, native }, ...results];
}

type Question = Partial<ModelRequest & ModelOptions> & { model?: Partial<FrozenModel> };

/** A real gateway before a mock provider. The test fails if the provider had to refuse a request. */
export async function connect(context: TestContext, api: FrozenModel["api"], stallMs = 60_000) {
  const mock = await startMockModel();
  const egress = createEgress({ allow: [] });
  const credential = { hosts: [mock.host], headers: { authorization: `Bearer ${KEY}` }, query: {}, secrets: [KEY] };
  const gateway = createModelGateway({
    egress,
    stallMs,
    async credential({ config }) {
      if (config.model?.connection === "broken") throw new Error("The connection broken has no secret");
      return config.model?.connection === "elsewhere" ? { ...credential, hosts: ["example.com"] } : credential;
    },
    readBlob: async (_snapshot, sha256) => (sha256 === "lost" ? undefined : Buffer.from(sha256)),
  });
  context.after(async () => {
    await Promise.all([egress.close(), mock.close()]);
    assert.deepEqual(mock.violations, []);
  });
  const entry = { name: "mock/one", api, baseUrl: mock.baseUrl, model: "one", trusted: true };

  function ask(reply: MockReply | undefined, { model, signal, onDelta, ...request }: Question = {}) {
    if (reply !== undefined) mock.script = () => reply;
    const snapshot: any = { config: { model: model ? { ...entry, ...model } : entry } };
    const options = { signal: signal ?? new AbortController().signal, onDelta };
    return gateway.respond(
      snapshot,
      { system: "Be brief.", messages: [user("Hi")], tools: TOOLS, ...request },
      options,
    );
  }

  return {
    mock,
    last: () => mock.requests.at(-1)!,
    reply: async (...question: Parameters<typeof ask>) => {
      const outcome = await ask(...question);
      assert.ok("reply" in outcome, JSON.stringify(outcome));
      return outcome.reply;
    },
    failure: async (...question: Parameters<typeof ask>) => {
      const outcome = await ask(...question);
      assert.ok("failure" in outcome, JSON.stringify(outcome));
      return outcome.failure;
    },
  };
}
