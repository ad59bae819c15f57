/** What `images.generate` costs. It is the one tool that is charged to the budget. */

import type { FrozenConfig } from "../policy/frozen-config.ts";
import type { FrozenModel } from "../policy/model-entry.ts";
import type { ModelUsage } from "./model-port.ts";
import type { Usage } from "./records.ts";
import { addUsage, NO_USAGE, priced } from "./usage.ts";

export const IMAGE_TOOL = "tool:builtin:images.generate";

/** The API has no cap to set. This covers GPT image models at high quality, in the sizes that the tool offers. */
const OUTPUT_TOKENS = 8192;
const FRAMING_TOKENS = 64;

/** With no usage from the provider, this is the worst case. */
export function imageCost({ price, maxOutputTokens }: FrozenModel, prompt: string, reported?: ModelUsage): Usage {
  const worst = {
    inputTokens: Buffer.byteLength(prompt) + FRAMING_TOKENS,
    outputTokens: maxOutputTokens ?? OUTPUT_TOKENS,
  };
  return addUsage(priced(reported ?? worst, price), { ...NO_USAGE, usd: price?.image ?? 0 });
}

/** What a call must reserve before it runs, if anything. */
export function reservationFor(config: FrozenConfig, call: { tool: string; input: Record<string, unknown> }) {
  if (!config.budget?.hard || call.tool !== IMAGE_TOOL || config.imageModel === undefined) return undefined;
  return imageCost(config.imageModel, String(call.input.prompt));
}
