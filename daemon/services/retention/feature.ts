import { setTimeout as sleep } from "node:timers/promises";
import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { sweepThreads } from "./sweep.ts";

const DAY_MS = 86_400_000;
const HOUR_MS = 3_600_000;
const MIN_PAUSE_MS = 100;

export function retentionFeature(services: Services): Feature {
  const { settings, log } = services;
  const { threadDays } = settings.retention;
  if (threadDays === undefined) return {};
  const idleMs = threadDays * DAY_MS;
  const pauseMs = Math.max(MIN_PAUSE_MS, Math.min(idleMs / 10, HOUR_MS));
  const stopping = new AbortController();
  const stopped = stopping.signal;

  async function keepSweeping(): Promise<void> {
    while (!stopped.aborted) {
      try {
        const cutoffMs = Math.max(0, Date.now() - idleMs);
        const threads = await sweepThreads({ ...services, cutoffMs, recheckMs: Math.min(idleMs, DAY_MS), stopped });
        if (threads > 0) log.info({ threads }, "Idle threads were deleted");
      } catch (err) {
        if (!stopped.aborted) log.warn({ err }, "A sweep for idle threads was cut short");
      }
      await sleep(pauseMs, undefined, { signal: stopped }).catch(() => {});
    }
  }
  return { start: () => void keepSweeping(), stop: () => stopping.abort() };
}
