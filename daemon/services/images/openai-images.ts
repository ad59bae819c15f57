/** OpenAI's `POST /images/generations`, which other providers copy. */

import type { ModelUsage } from "../../../actors/model-port.ts";
import type { OutboundRequest } from "../../../plugins/toolset.ts";
import type { FrozenModel } from "../../../policy/model-entry.ts";

interface Reply {
  data?: { b64_json?: unknown; revised_prompt?: unknown }[];
  usage?: { input_tokens?: unknown; output_tokens?: unknown };
}

export function imageRequest({ baseUrl, model, options }: FrozenModel, prompt: string, size?: string): OutboundRequest {
  const url = new URL(baseUrl);
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/images/generations`;
  // GPT image models always answer in base64, and refuse to be asked to. Others answer with a URL unless they are.
  const format = /gpt-image/.test(model) ? undefined : "b64_json";
  const body = JSON.stringify({ response_format: format, ...options, ...(size && { size }), model, prompt, n: 1 });
  return { url: url.href, method: "POST", headers: { "content-type": "application/json" }, body };
}

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;
const textIn = (value: unknown) => (typeof value === "string" ? value : undefined);

export function readImageReply(text: string): { base64?: string; revisedPrompt?: string; usage?: ModelUsage } {
  try {
    const { data, usage }: Reply = JSON.parse(text);
    const [inputTokens, outputTokens] = [usage?.input_tokens, usage?.output_tokens];
    return {
      base64: textIn(data?.[0]?.b64_json),
      revisedPrompt: textIn(data?.[0]?.revised_prompt),
      usage: isCount(inputTokens) && isCount(outputTokens) ? { inputTokens, outputTokens } : undefined,
    };
  } catch {
    return {};
  }
}
