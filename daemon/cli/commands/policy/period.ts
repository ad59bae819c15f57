import type { Command } from "commander";
import { spanMs } from "../../span.ts";

export interface Period {
  since?: string;
  until?: string;
}

/** Turns an age or a date into the instant that the API takes, and leaves anything else for the API to judge. */
function instantOf(text: string): string {
  const ageMs = spanMs(text);
  if (ageMs !== undefined) return new Date(Date.now() - ageMs).toISOString();
  return /^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00:00Z` : text;
}

export function withPeriod(command: Command): Command {
  return command
    .option("--since <time>", "only calls from then on: an age such as 12h or 30d, a UTC date, or a time", instantOf)
    .option("--until <time>", "only calls before then", instantOf);
}
