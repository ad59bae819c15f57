import { type Dialect, demand, type MockMessage, message, onlyFields, readContent } from "./conversation.ts";

const FIELDS = `model input stream store instructions tools tool_choice parallel_tool_calls max_output_tokens include
  reasoning text temperature top_p metadata service_tier`;

function inputPart(part: any) {
  if (part.type === "input_image") return part.detail ? { image: part.image_url } : undefined;
  return part.type === "input_text" ? { text: part.text } : undefined;
}

const outputPart = (part: any) => (part.type === "output_text" ? { text: part.text } : undefined);

function readItems(items: any[]): MockMessage[] {
  const messages: MockMessage[] = [];
  const reply = () => {
    if (messages.at(-1)?.role !== "assistant") messages.push(message("assistant"));
    return messages.at(-1)!;
  };
  for (const item of items) {
    if (item.role === "user") messages.push(message("user", readContent(item.content, inputPart)));
    else if (item.role === "assistant") reply().text += readContent(item.content, outputPart).text;
    else if (item.type === "function_call_output") {
      messages.push(message("tool", { id: item.call_id, ...readContent(item.output, inputPart) }));
    } else if (item.type === "function_call") {
      demand(item.call_id?.length <= 64, `The call id "${item.call_id}" is illegal`);
      reply().calls.push({ id: item.call_id, name: item.name, input: JSON.parse(item.arguments) });
    } else {
      demand(item.type === "reasoning", `An item of type ${item.type} is not allowed here`);
      demand(item.id && item.encrypted_content, "Nothing is stored, so a reasoning item needs its encrypted content");
      reply().reasoning = { text: item.summary[0]?.text ?? "", signature: item.encrypted_content };
    }
  }
  return messages;
}

export const openaiResponses: Dialect = {
  api: "openai-responses",
  path: "/responses",

  read(body) {
    onlyFields(body, FIELDS);
    demand(body.store === false, "store must be false");
    const tools = (body.tools ?? []).map(({ name, description, parameters, strict }: any) => {
      demand(strict === false, `The schema of ${name} does not suit strict mode`);
      return { name, description, input: parameters };
    });
    const { model, instructions = "", input, max_output_tokens: maxOutputTokens } = body;
    return { model, system: instructions, messages: readItems(input), tools, maxOutputTokens };
  },

  stream(body, { text, calls, reasoning, usage, truncated }) {
    const response = { id: "resp_mock", object: "response", created_at: 0, model: body.model, error: null };
    const frames: object[] = [];
    const output: object[] = [];
    const emit = (type: string, fields: object) =>
      frames.push({ type: `response.${type}`, sequence_number: frames.length, ...fields });
    let faultAt = emit("created", { response: { ...response, status: "in_progress", output: [] } });
    const addItem = (prefix: string, opening: object, events: [string, object][], ending: object) => {
      const place = { output_index: output.length };
      const id = `${prefix}_${body.input.length}_${output.length}`;
      emit("output_item.added", { ...place, item: { id, ...opening } });
      for (const [type, fields] of events) emit(type, { ...place, item_id: id, ...fields });
      faultAt = frames.length - (prefix === "fc" ? 1 : 0);
      output.push({ id, ...opening, ...ending });
      emit("output_item.done", { ...place, item: output.at(-1) });
    };
    if (reasoning) {
      const summary = [{ type: "summary_text", text: reasoning.text }];
      addItem("rs", { type: "reasoning", summary: [] }, [], { summary, encrypted_content: reasoning.signature });
    }
    if (text.length > 0) {
      const part = { type: "output_text", text: "", annotations: [] };
      const deltas = text.map((delta): [string, object] => ["output_text.delta", { content_index: 0, delta }]);
      const opening = { type: "message", role: "assistant", status: "in_progress", content: [] };
      const ending = { status: "completed", content: [{ ...part, text: text.join("") }] };
      addItem("msg", opening, [["content_part.added", { content_index: 0, part }], ...deltas], ending);
    }
    for (const { id, name, pieces } of calls) {
      const deltas = pieces.map((delta): [string, object] => ["function_call_arguments.delta", { delta }]);
      const opening = { type: "function_call", call_id: id, name, arguments: "", status: "in_progress" };
      addItem("fc", opening, deltas, { arguments: pieces.join(""), status: "completed" });
    }
    const counts = usage && {
      input_tokens: usage.inputTokens,
      input_tokens_details: { cached_tokens: usage.cachedInputTokens },
      output_tokens: usage.outputTokens,
      total_tokens: usage.inputTokens + usage.outputTokens,
    };
    const status = truncated ? "incomplete" : "completed";
    const details = truncated ? { reason: "max_output_tokens" } : null;
    emit(status, { response: { ...response, status, incomplete_details: details, output, usage: counts } });
    return { frames, faultAt };
  },

  error: (message, code) => ({ error: { message, type: code, param: null, code } }),
  streamError: (message) => ({ type: "error", code: "server_error", message, param: null, sequence_number: 0 }),
};
