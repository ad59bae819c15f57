import type { FrozenModel } from "../../../policy/model-entry.ts";
import { portOf } from "../egress/hosts.ts";
import { anthropic } from "./anthropic.ts";
import { openaiChat } from "./openai-chat.ts";
import { openaiResponses } from "./openai-responses.ts";
import type { Fields, WireApi, WireApiFactory } from "./wire-api.ts";

const WIRE_APIS: Partial<Record<FrozenModel["api"], WireApiFactory>> = {
  anthropic,
  "openai-chat": openaiChat,
  "openai-responses": openaiResponses,
};

/** Options that would change the conversation, the stream or the output cap, on which policy and budgets rest. */
export const RESERVED_OPTIONS: ReadonlySet<string> = new Set([
  "model",
  "messages",
  "input",
  "system",
  "instructions",
  "prompt",
  "tools",
  "functions",
  "mcp_servers",
  "stream",
  "stream_options",
  "n",
  "store",
  "background",
  "conversation",
  "previous_response_id",
  "truncation",
  "max_tokens",
  "max_completion_tokens",
  "max_output_tokens",
  "n_predict",
]);

/** Providers refuse these in a request that offers no tools. */
const TOOL_OPTIONS = new Set(["tool_choice", "parallel_tool_calls"]);

/** All that follows from a catalog entry alone, worked out once. */
export interface Target {
  model: FrozenModel;
  api: WireApi;
  url: URL;
  hosts: string[];
  headers: Record<string, string>;
  options: Fields;
  toollessOptions: Fields;
}

const targets = new WeakMap<FrozenModel, Target>();

function without(options: Fields, names: ReadonlySet<string>): Fields {
  return Object.fromEntries(Object.entries(options).filter(([name]) => !names.has(name)));
}

export function targetOf(model: FrozenModel): Target {
  const known = targets.get(model);
  if (known !== undefined) return known;
  const url = URL.parse(model.baseUrl);
  if (url === null) throw new Error(`The baseUrl of ${model.name} is not a URL`);
  const api = WIRE_APIS[model.api]?.(model, url);
  if (api === undefined) throw new Error(`${model.name} cannot hold a conversation, as its api is ${model.api}`);
  url.pathname = url.pathname.replace(/\/+$/, "") + api.path;
  const options = without(model.options ?? {}, RESERVED_OPTIONS);
  const target = {
    model,
    api,
    url,
    hosts: [`${url.hostname}:${portOf(url)}`],
    headers: { "content-type": "application/json", ...api.headers },
    options,
    toollessOptions: without(options, TOOL_OPTIONS),
  };
  targets.set(model, target);
  return target;
}
