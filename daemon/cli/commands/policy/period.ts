import type { Command } from "commander";

export interface Period {
  since?: string;
  until?: string;
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Turns an age or a date into the instant that the API takes, and leaves anything else for the API to judge. */
function instantOf(text: string): string {
  const [, amount, unit = ""] = /^(\d{1,5})([smhd])$/.exec(text) ?? [];
  if (amount !== undefined) return new Date(Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0)).toISOString();
  return /^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00:00Z` : text;
}

export function withPeriod(command: Command): Command {
  return command
    .option("--since <time>", "only calls from then on: an age such as 12h or 30d, a UTC date, or a time", instantOf)
    .option("--until <time>", "only calls before then", instantOf);
}
