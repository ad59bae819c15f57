/** What an agent has spent, and whether its budget has room for more. */

import type { Budget } from "../policy/budget.ts";
import type { Tally, Usage } from "./records.ts";
import { addUsage, NO_USAGE } from "./usage.ts";

export const EMPTY_TALLY: Tally = { ...NO_USAGE, turns: 0, calls: 0, denials: 0 };

export function addTally(base: Tally, extra: Tally): Tally {
  const { inputTokens, outputTokens, cachedInputTokens, usd } = addUsage(base, extra);
  const [turns, calls, denials] = [base.turns + extra.turns, base.calls + extra.calls, base.denials + extra.denials];
  return { inputTokens, outputTokens, cachedInputTokens, usd, turns, calls, denials };
}

/** The total, and the tallies of this month's days by UTC date. */
export type Ledger = Map<string, Tally>;

/** Adds to the day of `at` and to the total, and gives the tallies to store. */
export function charge(ledger: Ledger, at: string, amount: Tally): [string, Tally][] {
  return [at.slice(0, 10), "total"].map((span) => {
    const tally = addTally(ledger.get(span) ?? EMPTY_TALLY, amount);
    ledger.set(span, tally);
    return [span, tally];
  });
}

export function spentIn(ledger: Ledger, period: Budget["period"], nowMs: number): Tally {
  const today = new Date(nowMs).toISOString().slice(0, 10);
  const prefix = { day: today, month: today.slice(0, 8), total: "total" }[period ?? "total"];
  return [...ledger].reduce(
    (sum, [span, tally]) => (span.startsWith(prefix) ? addTally(sum, tally) : sum),
    EMPTY_TALLY,
  );
}

const PERIODS = { day: "today", month: "this month", total: "in all" };

/** Says why the budget admits no further turn, if that is so. */
export function exhaustion(ledger: Ledger, budget: Budget | null | undefined, nowMs: number): string | undefined {
  if (!budget) return undefined;
  const spent = spentIn(ledger, budget.period, nowMs);
  const used = { maxTurns: spent.turns, maxTokens: spent.inputTokens + spent.outputTokens, maxUsd: spent.usd };
  for (const limit of ["maxTurns", "maxTokens", "maxUsd"] as const) {
    if (used[limit] >= (budget[limit] ?? Infinity)) {
      const when = PERIODS[budget.period ?? "total"];
      return `The agent has used ${used[limit]} ${when}, and its budget's ${limit} is ${budget[limit]}. Raise the budget.`;
    }
  }
  return undefined;
}

/** Says why the budget cannot cover this much more, if that is so. */
export function shortfall(ledger: Ledger, budget: Budget, wanted: Usage, nowMs: number): string | undefined {
  const after = addUsage(spentIn(ledger, budget.period, nowMs), wanted);
  const remedy = "Raise the budget, or lower the model's maxOutputTokens.";
  if (after.inputTokens + after.outputTokens > (budget.maxTokens ?? Infinity)) {
    const tokens = wanted.inputTokens + wanted.outputTokens;
    return `The next call could use ${tokens} tokens, which would pass the hard maxTokens of ${budget.maxTokens}. ${remedy}`;
  }
  if (after.usd > (budget.maxUsd ?? Infinity)) {
    return `The next call could cost $${wanted.usd}, which would pass the hard maxUsd of ${budget.maxUsd}. ${remedy}`;
  }
  return undefined;
}
