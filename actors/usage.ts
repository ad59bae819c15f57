import type { FrozenModel } from "../policy/model-entry.ts";
import type { ModelUsage } from "./model-port.ts";
import type { Usage } from "./records.ts";

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cachedInputTokens: 0, usd: 0 };

/** Sums of money are kept to a billionth of a dollar, so that a refund undoes its charge exactly. */
const roundUsd = (usd: number) => Math.round(usd * 1e9) / 1e9;

export function addUsage(base: Usage, extra: Usage, sign: 1 | -1 = 1): Usage {
  return {
    inputTokens: base.inputTokens + sign * extra.inputTokens,
    outputTokens: base.outputTokens + sign * extra.outputTokens,
    cachedInputTokens: base.cachedInputTokens + sign * extra.cachedInputTokens,
    usd: roundUsd(base.usd + sign * extra.usd),
  };
}

/** A cached token costs as much as any other unless the catalog gives its price. */
export function priced(usage: ModelUsage | undefined, price: FrozenModel["price"]): Usage {
  if (usage === undefined) return NO_USAGE;
  const { inputTokens, outputTokens, cachedInputTokens = 0, cacheWriteTokens = 0 } = usage;
  const microUsd =
    price === undefined
      ? 0
      : Math.max(0, inputTokens - cachedInputTokens - cacheWriteTokens) * price.input +
        cachedInputTokens * (price.cachedInput ?? price.input) +
        cacheWriteTokens * (price.cacheWrite ?? price.input) +
        outputTokens * price.output;
  return { inputTokens, outputTokens, cachedInputTokens, usd: roundUsd(microUsd / 1e6) };
}
