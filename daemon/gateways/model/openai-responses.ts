/** OpenAI's Responses API, with nothing stored at the provider. */

import { countOf, type Draft } from "./draft.ts";
import { REFUSED, streamFailure } from "./failure.ts";
import {
  contentOf,
  dataUrl,
  type Fields,
  type WireApiFactory,
  type WireInputs,
  type WirePart,
  type WireReply,
  wireJson,
} from "./wire-api.ts";

/** A reply's native form is its items in order. Of a call only the item's id is kept, and the rest is filled in. */
interface Item extends Fields {
  type: string;
  content?: { text?: unknown; refusal?: unknown }[] | null;
}

interface Response {
  error?: unknown;
  status?: string;
  incomplete_details?: { reason?: string } | null;
  output?: Item[] | null;
  usage?: {
    input_tokens?: unknown;
    output_tokens?: unknown;
    input_tokens_details?: { cached_tokens?: unknown; cache_write_tokens?: unknown } | null;
  } | null;
}

interface StreamEvent {
  type?: string;
  delta?: unknown;
  item?: Item;
  response?: Response;
  error?: unknown;
}

const TEXT_EVENTS = new Set(["response.output_text.delta", "response.refusal.delta"]);
const LAST_EVENTS = new Set(["response.completed", "response.incomplete", "response.failed"]);

function encodePart(part: WirePart): Fields {
  if (part.type === "text") return { type: "input_text", text: part.text };
  return { type: "input_image", image_url: dataUrl(part), detail: "auto" };
}

function encodeReply({ text, calls, native }: WireReply): Fields[] {
  const items = calls.map(({ id, name, input }) => ({
    type: "function_call",
    call_id: id,
    name,
    arguments: wireJson(input),
  }));
  if (native === undefined)
    return text === "" ? items : [{ type: "message", role: "assistant", content: text }, ...items];
  return (native as Item[]).map((item) => (item.type === "function_call" ? { ...item, ...items.shift() } : item));
}

function encodeInputs({ results, messages }: WireInputs): Fields[] {
  return [
    ...results.map(({ id, parts }) => ({
      type: "function_call_output",
      call_id: id,
      output: contentOf(parts, encodePart),
    })),
    ...messages.map((parts) => ({ type: "message", role: "user", content: contentOf(parts, encodePart) })),
  ];
}

/** The provider stores nothing, so it refuses reasoning without its content, and reasoning that leads to no item. */
function keptItems(items: Item[]): Item[] | undefined {
  const kept = items.slice(0, items.findLastIndex((item) => item.type !== "reasoning") + 1);
  if (!kept.some((item) => item.encrypted_content || item.phase)) return undefined;
  if (kept.every((item) => item.type !== "reasoning" || item.encrypted_content)) return kept;
  return kept.filter((item) => item.type !== "reasoning").map(({ id: _tiedToReasoning, ...item }) => item);
}

function reader(draft: Draft): (event: StreamEvent) => void {
  const items: Item[] = [];
  let textStreamed = false;
  let itemsDone = false;

  /** Calls and reasoning are read from finished items alone, since only those are sure to be whole. */
  function readItem(item: Item): void {
    if (item.type === "function_call") {
      draft.startCall(item.call_id, item.name).arguments = draft.counted(item.arguments);
      if (item.status === "incomplete") draft.stop = "truncated";
      items.push({ type: item.type, id: item.id });
    } else if (item.type === "message") {
      if (!textStreamed) for (const part of item.content ?? []) draft.addText(part.text ?? part.refusal);
      items.push(item);
    } else if (item.type === "reasoning") {
      draft.counted(item.encrypted_content);
      items.push(item);
    }
  }

  function finish(type: string, { usage, error, output, status, incomplete_details: details }: Response): void {
    draft.usage = {
      inputTokens: countOf(usage?.input_tokens),
      outputTokens: countOf(usage?.output_tokens),
      cachedInputTokens: countOf(usage?.input_tokens_details?.cached_tokens),
      cacheWriteTokens: countOf(usage?.input_tokens_details?.cache_write_tokens),
    };
    if (!itemsDone) for (const item of output ?? []) readItem(item);
    if (type === "response.failed" || error) draft.fail(streamFailure(error));
    if (details?.reason === "content_filter") draft.fail(REFUSED);
    draft.stop ??= type === "response.incomplete" || status === "incomplete" ? "truncated" : "finished";
    draft.native = keptItems(items);
    draft.closed = true;
  }

  return (event) => {
    const { type = "" } = event;
    if (TEXT_EVENTS.has(type)) {
      textStreamed = true;
      draft.addText(event.delta);
    } else if (type === "response.output_item.done" && event.item) {
      itemsDone = true;
      readItem(event.item);
    } else if (LAST_EVENTS.has(type)) finish(type, event.response ?? {});
    else if (type === "error" || event.error) draft.fail(streamFailure(event));
  };
}

export const openaiResponses: WireApiFactory = () => ({
  path: "/responses",
  headers: {},
  listField: "input",
  callIdPattern: /^[\w-]{1,64}$/,
  opening: (system, tools) => ({
    fields: {
      store: false,
      instructions: system || undefined,
      // Strict mode is the default here, and it makes every optional property a required one.
      tools:
        tools.length === 0
          ? undefined
          : tools.map(({ name, description, input }) => ({
              type: "function",
              name,
              description,
              parameters: input,
              strict: false,
            })),
    },
    messages: [],
  }),
  settings: ({ options, maxOutputTokens }) => ({ ...options, max_output_tokens: maxOutputTokens }),
  reply: encodeReply,
  inputs: encodeInputs,
  reader,
});
