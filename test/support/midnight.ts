import { setTimeout as sleep } from "node:timers/promises";

const DAY_MS = 86_400_000;
const MARGIN_MS = 60_000;

/** For a test that counts by the UTC day. Workers read the real clock, so in a day's last minute it lets the day end. */
export async function clearOfMidnight(): Promise<void> {
  const leftMs = () => DAY_MS - (Date.now() % DAY_MS);
  while (leftMs() < MARGIN_MS) await sleep(leftMs());
}
