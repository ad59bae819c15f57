import { show } from "../../policy/json-value.ts";
import type { Event } from "../events.ts";

/** The first thing that is wrong with a receipt. */
export interface Finding {
  fault: "unreadable" | "signature" | "config" | "changed" | "dropped" | "added" | "moved" | "decision";
  /** One sentence. What it quotes from the receipt is escaped, and short. */
  problem: string;
  /** The place in the receipt's events, counting from 1. */
  position?: number;
}

export function describeEvent(events: Event[], index: number): string {
  const event = events[index];
  return `event ${index + 1}${event ? ` (${show(event.type)}, seq ${event.seq})` : ""}`;
}
