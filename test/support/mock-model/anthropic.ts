import { type Dialect, demand, type MockMessage, message, onlyFields, readContent } from "./conversation.ts";

const FIELDS = `model messages stream system tools tool_choice max_tokens cache_control thinking output_config
  metadata stop_sequences service_tier`;

function readPart(part: any) {
  if (part.type === "image") return { image: `data:${part.source.media_type};base64,${part.source.data}` };
  if (part.type !== "text") return undefined;
  demand(part.text.trim() !== "", "A text block must not be blank");
  return { text: part.text };
}

function readAssistant(blocks: any[]): MockMessage {
  const thinking = blocks.find((block) => block.type === "thinking");
  demand(thinking === undefined || thinking === blocks[0], "A thinking block must come first");
  const calls = blocks
    .filter((block) => block.type === "tool_use")
    .map(({ id, name, input }) => {
      demand(/^[a-zA-Z0-9_-]+$/.test(id), `The call id "${id}" is illegal`);
      return { id, name, input };
    });
  const rest = blocks.filter((block) => !["thinking", "redacted_thinking", "tool_use"].includes(block.type));
  const reasoning = thinking && { reasoning: { text: thinking.thinking, signature: thinking.signature } };
  return message("assistant", { ...readContent(rest.length > 0 ? rest : "", readPart), calls, ...reasoning });
}

function readUser(blocks: any[]): MockMessage[] {
  const count = blocks.findLastIndex((block) => block.type === "tool_result") + 1;
  const results = blocks.slice(0, count).map((block) => {
    demand(block.type === "tool_result", "Results must come first in their message");
    return message("tool", { id: block.tool_use_id, ...readContent(block.content, readPart) });
  });
  if (count > 0 && count === blocks.length) return results;
  return [...results, message("user", readContent(blocks.slice(count), readPart))];
}

export const anthropic: Dialect = {
  api: "anthropic",
  path: "/messages",

  read(body, headers) {
    onlyFields(body, FIELDS);
    demand(headers["anthropic-version"], "The anthropic-version header is required");
    demand(body.max_tokens >= 1, "max_tokens is required");
    demand(!(body.thinking?.budget_tokens >= body.max_tokens), "max_tokens must exceed the budget for thinking");
    demand(body.tools || !body.tool_choice, "tool_choice needs tools");
    const messages: MockMessage[] = body.messages.flatMap(({ role, content }: any, position: number) => {
      demand(role === (position % 2 === 0 ? "user" : "assistant"), "Roles must alternate, starting with the user");
      const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
      return role === "user" ? readUser(blocks) : readAssistant(blocks);
    });
    demand(body.tools?.length || messages.every(({ calls }) => calls.length === 0), "Calls in the history need tools");
    const offered = body.tool_choice?.type === "none" ? [] : (body.tools ?? []);
    const tools = offered.map(({ name, description, input_schema }: any) => ({
      name,
      description,
      input: input_schema,
    }));
    const system = readContent(body.system ?? "", readPart).text;
    return { model: body.model, system, messages, tools, maxOutputTokens: body.max_tokens };
  },

  stream(body, { text, calls, reasoning, usage, truncated }) {
    const input = usage && {
      input_tokens: usage.inputTokens - usage.cachedInputTokens,
      cache_read_input_tokens: usage.cachedInputTokens,
      cache_creation_input_tokens: 0,
      output_tokens: 1,
    };
    const opening = { id: "msg_mock", type: "message", role: "assistant", model: body.model, content: [] };
    const frames: object[] = [
      { type: "message_start", message: { ...opening, stop_reason: null, stop_sequence: null, usage: input ?? {} } },
      { type: "ping" },
    ];
    let index = 0;
    let faultAt = frames.length;
    const addBlock = (block: { type: string; [field: string]: unknown }, deltas: object[]) => {
      frames.push({ type: "content_block_start", index, content_block: block });
      frames.push(...deltas.map((delta) => ({ type: "content_block_delta", index, delta })));
      faultAt = frames.length - (block.type === "tool_use" ? 1 : 0);
      frames.push({ type: "content_block_stop", index: index++ });
    };
    if (reasoning) {
      addBlock({ type: "thinking", thinking: "", signature: "" }, [
        { type: "thinking_delta", thinking: reasoning.text },
        { type: "signature_delta", signature: reasoning.signature },
      ]);
    }
    const textDeltas = text.map((piece) => ({ type: "text_delta", text: piece }));
    if (textDeltas.length > 0) addBlock({ type: "text", text: "" }, textDeltas);
    for (const { id, name, pieces } of calls) {
      const sent = pieces.join("") === "{}" ? [""] : pieces;
      const deltas = sent.map((piece) => ({ type: "input_json_delta", partial_json: piece }));
      addBlock({ type: "tool_use", id, name, input: {} }, deltas);
    }
    const reason = truncated ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn";
    const output = usage ? { output_tokens: usage.outputTokens } : {};
    frames.push({ type: "message_delta", delta: { stop_reason: reason, stop_sequence: null }, usage: output });
    return { frames: [...frames, { type: "message_stop" }], faultAt };
  },

  error: (message, code) => ({ type: "error", error: { type: code, message } }),
  streamError: (message) => ({ type: "error", error: { type: "overloaded_error", message } }),
};
