/** Anthropic's Messages API. */

import { countOf, type Draft, type DraftCall } from "./draft.ts";
import { REFUSED, streamFailure } from "./failure.ts";
import type { Fields, WireApi, WireApiFactory, WireInputs, WirePart, WireReply } from "./wire-api.ts";

/** A reply's native form is its blocks in order, with a bare `tool_use` where each of its calls goes. */
interface Block extends Fields {
  type: string;
  text?: string;
  thinking?: string;
  signature?: string;
}

type Usage = Partial<
  Record<"input_tokens" | "output_tokens" | "cache_read_input_tokens" | "cache_creation_input_tokens", unknown>
>;

type StreamEvent =
  | { type: "message_start"; message?: { usage?: Usage } }
  | { type: "content_block_start"; index: number; content_block: Block }
  | { type: "content_block_delta"; index: number; delta: Fields }
  | { type: "message_delta"; delta?: { stop_reason?: string | null }; usage?: Usage }
  | { type: "message_stop" }
  | { type: "error"; error: unknown };

const API_VERSION = "2026-10-21";
const DEFAULT_OUTPUT_TOKENS = 8192;
const CACHED = { type: "ephemeral" };

/** A transcript that holds calls may be refused unless some tool is declared. */
const NO_TOOLS = {
  tools: [{ name: "none", description: "No tools are available.", input_schema: { type: "object", properties: {} } }],
  tool_choice: { type: "none" },
};

function encodePart(part: WirePart): Fields {
  if (part.type === "text") return part;
  return { type: "image", source: { type: "base64", media_type: part.mediaType, data: part.base64 } };
}

function encodeReply({ text, calls, native }: WireReply): Fields[] {
  const uses = calls.map((call) => ({ type: "tool_use", ...call }));
  const content =
    native === undefined
      ? [...(text === "" ? [] : [{ type: "text", text }]), ...uses]
      : (native as Block[]).map((block) => (block.type === "tool_use" ? uses.shift() : block));
  return [{ role: "assistant", content }];
}

function encodeInputs({ results, messages }: WireInputs): Fields[] {
  const answers = results.map(({ id, failed, parts }) => ({
    type: "tool_result",
    tool_use_id: id,
    content: parts.map(encodePart),
    is_error: failed || undefined,
  }));
  return [{ role: "user", content: [...answers, ...messages.flat().map(encodePart)] }];
}

function keptBlocks(blocks: Block[]): Block[] | undefined {
  const isReasoning = (block: Block) => block.type === "redacted_thinking" || Boolean(block.signature);
  if (!blocks.some(isReasoning)) return undefined;
  return blocks.filter((block) => isReasoning(block) || block.type === "tool_use" || block.text?.trim());
}

function reader(draft: Draft): (event: StreamEvent) => void {
  const blocks: Block[] = [];
  /** A server may use an index again, and then means the latest block that had it. */
  const blocksByIndex = new Map<number, Block>();
  const calls = new Map<number, { call: DraftCall; streamed: boolean }>();
  const usage: Usage = {};

  function readUsage(reported: Usage | undefined): void {
    for (const [name, count] of Object.entries(reported ?? {}))
      if (countOf(count) > 0) usage[name as keyof Usage] = count;
    const cachedInputTokens = countOf(usage.cache_read_input_tokens);
    const cacheWriteTokens = countOf(usage.cache_creation_input_tokens);
    const inputTokens = countOf(usage.input_tokens) + cachedInputTokens + cacheWriteTokens;
    draft.usage = { inputTokens, outputTokens: countOf(usage.output_tokens), cachedInputTokens, cacheWriteTokens };
  }

  function startBlock(index: number, block: Block): void {
    let kept = block;
    if (block.type === "tool_use") {
      const call = draft.startCall(block.id, block.name);
      // Some compatible servers give the whole input here, and no deltas.
      call.arguments = draft.counted(JSON.stringify(block.input ?? {}));
      calls.set(index, { call, streamed: false });
      kept = { type: "tool_use" };
    } else if (block.type === "text") {
      kept = { type: "text", text: typeof block.text === "string" ? block.text : "" };
      draft.addText(block.text);
    } else draft.counted(block.data ?? block.thinking);
    blocks.push(kept);
    blocksByIndex.set(index, kept);
  }

  function extendBlock(index: number, delta: Fields): void {
    const block = blocksByIndex.get(index) ?? { type: "" };
    const open = calls.get(index);
    if (delta.type === "text_delta" && typeof delta.text === "string") {
      block.text = (block.text ?? "") + delta.text;
      draft.addText(delta.text);
    } else if (delta.type === "thinking_delta") block.thinking = (block.thinking ?? "") + draft.counted(delta.thinking);
    else if (delta.type === "signature_delta") block.signature = draft.counted(delta.signature);
    else if (delta.type === "input_json_delta" && open !== undefined && delta.partial_json) {
      open.call.arguments = (open.streamed ? open.call.arguments : "") + draft.counted(delta.partial_json);
      open.streamed = true;
    }
  }

  function stop(reason: string): void {
    if (reason === "refusal") draft.fail(REFUSED);
    draft.stop = reason === "max_tokens" || reason === "model_context_window_exceeded" ? "truncated" : "finished";
  }

  return (event) => {
    if (event.type === "content_block_delta") extendBlock(event.index, event.delta);
    else if (event.type === "content_block_start") startBlock(event.index, event.content_block);
    else if (event.type === "message_start") readUsage({ ...event.message?.usage, output_tokens: 0 });
    else if (event.type === "message_stop") draft.closed = true;
    else if (event.type === "error") draft.fail(streamFailure(event.error));
    else if (event.type === "message_delta") {
      readUsage(event.usage);
      if (event.delta?.stop_reason) stop(event.delta.stop_reason);
    }
    if (draft.stop !== undefined) draft.native = keptBlocks(blocks);
  };
}

export const anthropic: WireApiFactory = (model): WireApi => {
  const thinking = model.options?.thinking as { budget_tokens?: unknown } | undefined;
  const thinkingTokens = countOf(thinking?.budget_tokens);
  const defaultOutputTokens = DEFAULT_OUTPUT_TOKENS + thinkingTokens;
  return {
    path: "/messages",
    headers: { "anthropic-version": API_VERSION },
    listField: "messages",
    callIdPattern: /^[\w-]{1,64}$/,
    defaultOutputTokens,
    opening: (system, tools) => ({
      fields: {
        // This mark lets an agent's threads share the cache of its tools and prompt. The one below follows each thread.
        system:
          system === "" ? undefined : [{ type: "text", text: system, cache_control: cacheControl(model.options) }],
        tools:
          tools.length === 0
            ? undefined
            : tools.map(({ name, description, input }) => ({ name, description, input_schema: input })),
      },
      messages: [],
    }),
    settings: ({ options, maxOutputTokens = defaultOutputTokens, toolless, hasCalls }) => ({
      ...options,
      ...(toolless && hasCalls ? NO_TOOLS : {}),
      cache_control: cacheControl(options),
      // A budget for thinking that fills the whole cap is refused.
      thinking: thinkingTokens < maxOutputTokens ? thinking : undefined,
      max_tokens: maxOutputTokens,
    }),
    reply: encodeReply,
    inputs: encodeInputs,
    reader,
  };
};

/** The option `cache_control` sets the cache's lifetime, and as `null` turns caching off. */
function cacheControl(options: Fields | undefined): unknown {
  return options?.cache_control === null ? undefined : (options?.cache_control ?? CACHED);
}
