/** Chat Completions, as OpenAI defines it and as the many compatible servers really speak it. */

import { parseArguments } from "./arguments.ts";
import { countOf, type Draft, type DraftCall } from "./draft.ts";
import { REFUSED, streamFailure } from "./failure.ts";
import {
  contentOf,
  dataUrl,
  type Fields,
  textOf,
  type WireApiFactory,
  type WireInputs,
  type WirePart,
  type WireReply,
  wireJson,
} from "./wire-api.ts";

interface CallFragment {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown } | null;
  extra_content?: unknown;
}

interface ReasoningDetail extends Fields {
  text?: string;
  summary?: string;
}

interface Delta {
  content?: string | { text?: unknown }[] | null;
  refusal?: string | null;
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: ReasoningDetail[] | null;
  tool_calls?: CallFragment[] | null;
}

interface Chunk {
  error?: unknown;
  choices?: { delta?: Delta | null; finish_reason?: string | null; error?: unknown }[] | null;
  usage?: {
    prompt_tokens?: unknown;
    completion_tokens?: unknown;
    total_tokens?: unknown;
    prompt_tokens_details?: { cached_tokens?: unknown; cache_write_tokens?: unknown } | null;
  } | null;
}

/** DeepSeek's and OpenRouter's reasoning, and Gemini's signatures by the position of their call. */
interface Native {
  reasoning_content?: string;
  reasoning_details?: ReasoningDetail[];
  signatures?: Record<number, unknown>;
}

/** Gemini refuses a call that has no signature, and takes this for one that it did not make. */
const GEMINI_UNSIGNED = { google: { thought_signature: "skip_thought_signature_validator" } };

function encodePart(part: WirePart): Fields {
  return part.type === "text" ? part : { type: "image_url", image_url: { url: dataUrl(part) } };
}

function encodeReply({ text, calls, native }: WireReply, unsigned: unknown): Fields[] {
  const { signatures, ...reasoning } = (native ?? {}) as Native;
  if (calls.length === 0) return [{ role: "assistant", content: text, ...reasoning }];
  const toolCalls = calls.map(({ id, name, input }, position) => ({
    id,
    type: "function",
    function: { name, arguments: wireJson(input) },
    extra_content: signatures === undefined ? unsigned : signatures[position],
  }));
  return [{ role: "assistant", content: text || null, tool_calls: toolCalls, ...reasoning }];
}

function encodeInputs({ results, messages }: WireInputs, mistral: boolean): Fields[] {
  const answers = results.map(({ id, parts }) => ({
    role: "tool",
    tool_call_id: id,
    content: textOf(parts) || "(The image follows.)",
  }));
  // A tool message takes only text here, so its images follow in a user message.
  const attachments = results.flatMap(({ id, parts }): WirePart[][] => {
    const images = parts.filter((part) => part.type === "image");
    return images.length === 0 ? [] : [[{ type: "text", text: `The result of tool call ${id} holds:` }, ...images]];
  });
  const said = [...attachments, ...messages].map((parts) => ({ role: "user", content: contentOf(parts, encodePart) }));
  // Mistral refuses a user message straight after a tool's.
  const bridge = mistral && answers.length > 0 && said.length > 0 ? [{ role: "assistant", content: "(no reply)" }] : [];
  return [...answers, ...bridge, ...said];
}

/** Servers omit, blank and repeat both `id` and `index`, so each sign of a new call is tried in turn. */
function continues(call: DraftCall, id: string, name: string, json: string): boolean {
  if (id !== "" && call.id !== "" && id !== call.id) return false;
  if (name === "" || call.name === "") return true;
  if (name !== call.name) return false;
  const complete = call.arguments.trimEnd().endsWith("}") && parseArguments(call.arguments).problem === undefined;
  return !(complete && json.trimStart().startsWith("{"));
}

/** OpenRouter streams a block of reasoning in pieces, and wants it back whole. */
function addDetail(details: ReasoningDetail[], piece: ReasoningDetail, draft: Draft): void {
  const last = details.at(-1);
  const field = piece.type === "reasoning.summary" ? "summary" : "text";
  const text = draft.counted(piece[field]);
  draft.counted(piece.data);
  if (
    last === undefined ||
    last.type !== piece.type ||
    last.index !== piece.index ||
    "data" in piece ||
    last.signature
  ) {
    details.push(piece);
    return;
  }
  last[field] = (last[field] ?? "") + text;
  for (const [name, value] of Object.entries(piece)) last[name] ||= value;
}

function readUsage(usage: NonNullable<Chunk["usage"]>): Draft["usage"] {
  const inputTokens = countOf(usage.prompt_tokens);
  // Gemini counts its thinking in the total alone.
  const rest = inputTokens === 0 ? 0 : countOf(usage.total_tokens) - inputTokens;
  return {
    inputTokens,
    outputTokens: Math.max(countOf(usage.completion_tokens), rest),
    cachedInputTokens: countOf(usage.prompt_tokens_details?.cached_tokens),
    cacheWriteTokens: countOf(usage.prompt_tokens_details?.cache_write_tokens),
  };
}

function reader(draft: Draft): (chunk: Chunk) => void {
  const callsByIndex = new Map<number, DraftCall>();
  const native: Native = {};

  function readCall({ index, id, function: target, extra_content: signature }: CallFragment): void {
    const name = target?.name ?? "";
    const given = target?.arguments ?? "";
    const json = typeof given === "string" ? given : JSON.stringify(given);
    let call =
      typeof index === "number"
        ? callsByIndex.get(index)
        : draft.calls.findLast((each) => !id || each.id === id || each.id === "");
    if (call === undefined || !continues(call, id ?? "", name, json)) call = draft.startCall(id, name);
    if (typeof index === "number") callsByIndex.set(index, call);
    call.id ||= draft.counted(id);
    call.name ||= draft.counted(name);
    call.arguments += draft.counted(json);
    if (!signature) return;
    draft.counted(JSON.stringify(signature));
    native.signatures = { ...native.signatures, [draft.calls.indexOf(call)]: signature };
  }

  function readDelta(delta: Delta): void {
    if (Array.isArray(delta.content)) for (const part of delta.content) draft.addText(part.text);
    else draft.addText(delta.content);
    draft.addText(delta.refusal);
    if (delta.reasoning_content) {
      native.reasoning_content = (native.reasoning_content ?? "") + draft.counted(delta.reasoning_content);
    } else if (!delta.reasoning_details?.length) draft.counted(delta.reasoning);
    for (const piece of delta.reasoning_details ?? []) addDetail((native.reasoning_details ??= []), piece, draft);
    for (const fragment of delta.tool_calls ?? []) readCall(fragment);
    if (native.reasoning_content || native.reasoning_details || native.signatures) draft.native = native;
  }

  return (chunk) => {
    if (chunk.usage) draft.usage = readUsage(chunk.usage);
    const choice = chunk.choices?.[0];
    const error = chunk.error ?? choice?.error;
    if (error) return draft.fail(streamFailure(error));
    if (choice?.delta) readDelta(choice.delta);
    const reason = choice?.finish_reason;
    if (!reason) return;
    if (reason.startsWith("content_filter")) draft.fail(REFUSED);
    else if (/error|abort|resource|malformed/i.test(reason)) draft.fail(streamFailure(reason));
    else if (draft.stop !== "truncated") draft.stop = /length|max_tokens/i.test(reason) ? "truncated" : "finished";
  };
}

export const openaiChat: WireApiFactory = ({ model }, { hostname }) => {
  const mistral = /(?:^|\.)mistral\.ai$/.test(hostname) || /[sx]tral/i.test(model);
  const openai = /(?:^|\.)openai\.(?:azure\.)?com$/.test(hostname) || /^(?:gpt-[5-9]|o\d)/.test(model);
  const unsigned = hostname.endsWith(".googleapis.com") ? GEMINI_UNSIGNED : undefined;
  const capField = openai ? "max_completion_tokens" : "max_tokens";
  // Mistral reports usage unasked, and refuses fields that it does not know.
  const streamOptions = hostname.endsWith(".mistral.ai") ? undefined : { include_usage: true };
  return {
    path: "/chat/completions",
    headers: {},
    listField: "messages",
    callIdPattern: mistral ? /^[A-Za-z0-9]{9}$/ : /^[\w.:-]{1,40}$/,
    opening: (system, tools) => ({
      fields: {
        stream_options: streamOptions,
        tools:
          tools.length === 0
            ? undefined
            : tools.map(({ name, description, input }) => ({
                type: "function",
                function: { name, description, parameters: input },
              })),
      },
      messages: system === "" ? [] : [{ role: "system", content: system }],
    }),
    settings: ({ options, maxOutputTokens }) => ({ [capField]: maxOutputTokens, ...options }),
    reply: (reply) => encodeReply(reply, unsigned),
    inputs: (inputs) => encodeInputs(inputs, mistral),
    reader,
  };
};
