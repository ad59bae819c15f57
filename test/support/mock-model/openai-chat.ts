import { type Dialect, demand, type MockMessage, message, onlyFields, readContent } from "./conversation.ts";

const FIELDS = `model messages stream stream_options tools tool_choice parallel_tool_calls max_tokens
  max_completion_tokens temperature top_p seed stop user metadata reasoning_effort response_format service_tier`;

const textPart = (part: any) => (part.type === "text" ? { text: part.text } : undefined);
const userPart = (part: any) => (part.type === "image_url" ? { image: part.image_url.url } : textPart(part));

function readMessage(wire: any, idPattern: RegExp): MockMessage {
  if (wire.role === "user") return message("user", readContent(wire.content, userPart));
  if (wire.role === "tool") return message("tool", { id: wire.tool_call_id, ...readContent(wire.content, textPart) });
  demand(wire.role === "assistant", `The role ${wire.role} is not allowed here`);
  onlyFields(wire, "role content tool_calls reasoning_content reasoning_details");
  demand(wire.tool_calls?.length !== 0, "tool_calls must not be empty");
  const calls = (wire.tool_calls ?? []).map((call: any) => {
    demand(call.type === "function" && idPattern.test(call.id), `The call id "${call.id}" is illegal`);
    return { id: call.id, name: call.function.name, input: JSON.parse(call.function.arguments) };
  });
  const detail = wire.reasoning_details?.[0];
  const reasoning = detail && { reasoning: { text: detail.text, signature: detail.signature } };
  return message("assistant", { ...readContent(wire.content ?? "", textPart), calls, ...reasoning });
}

/** A model named like Mistral's, or like OpenAI's newer ones, brings that provider's own rules. */
export const openaiChat: Dialect = {
  api: "openai-chat",
  path: "/chat/completions",

  read(body) {
    onlyFields(body, FIELDS);
    demand(body.tools?.length !== 0, "tools must not be empty");
    demand(body.tools || !("tool_choice" in body || "parallel_tool_calls" in body), "That option needs tools");
    demand(!(body.model.startsWith("gpt-5") && "max_tokens" in body), "Use max_completion_tokens with this model");
    const mistral = body.model.includes("mistral");
    const system = body.messages[0]?.role === "system" ? body.messages[0].content : undefined;
    const messages: MockMessage[] = body.messages
      .slice(system === undefined ? 0 : 1)
      .map((wire: any) => readMessage(wire, mistral ? /^[A-Za-z0-9]{9}$/ : /^.{1,40}$/));
    const userAfterTool = messages.some(({ role }, at) => role === "user" && messages[at - 1]?.role === "tool");
    demand(!(mistral && userAfterTool), "A user message must not follow a tool message");
    const tools = (body.tools ?? []).map(({ function: { name, description, parameters } }: any) => ({
      name,
      description,
      input: parameters,
    }));
    const maxOutputTokens = body.max_completion_tokens ?? body.max_tokens;
    return { model: body.model, system: system ?? "", messages, tools, maxOutputTokens };
  },

  stream(body, { text, calls, reasoning, usage, truncated }) {
    const envelope = { id: "chatcmpl-mock", object: "chat.completion.chunk", created: 0, model: body.model };
    const chunk = (delta: object, reason: string | null = null) => ({
      ...envelope,
      choices: [{ index: 0, delta, finish_reason: reason }],
    });
    const frames: (object | string)[] = [chunk({ role: "assistant", content: "" })];
    for (const piece of reasoning ? [{ text: reasoning.text }, { signature: reasoning.signature }] : []) {
      frames.push(chunk({ reasoning_details: [{ type: "reasoning.text", index: 0, ...piece }] }));
    }
    frames.push(...text.map((content) => chunk({ content })));
    for (const [index, { id, name, pieces }] of calls.entries()) {
      frames.push(chunk({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] }));
      frames.push(...pieces.map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] })));
    }
    const faultAt = frames.length - (calls.length > 0 ? 1 : 0);
    frames.push(chunk({}, truncated ? "length" : calls.length > 0 ? "tool_calls" : "stop"));
    if (usage && body.stream_options?.include_usage) {
      const counts = {
        prompt_tokens: usage.inputTokens,
        completion_tokens: usage.outputTokens,
        total_tokens: usage.inputTokens + usage.outputTokens,
        prompt_tokens_details: { cached_tokens: usage.cachedInputTokens },
      };
      frames.push({ ...envelope, choices: [], usage: counts });
    }
    return { frames: [...frames, "data: [DONE]\n\n"], faultAt };
  },

  error: (message, code) => ({ error: { message, type: code, param: null, code } }),
  streamError: (message) => ({ error: { message, type: "server_error", param: null, code: null } }),
};
