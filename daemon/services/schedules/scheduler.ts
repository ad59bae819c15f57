/** Fires schedules. A due time moves in the batch that queues its turn, so each instant fires once. */

import { newId } from "../../../actors/ids.ts";
import { textPart } from "../../../actors/model-port.ts";
import type { AgentAddress } from "../../../actors/ports.ts";
import type { StoredTurn } from "../../../actors/records.ts";
import { hasEnded } from "../../../actors/turn-status.ts";
import type { DueEntry } from "../../store/due.ts";
import { dueKey, keys } from "../../store/keys.ts";
import { pages, readJson, type Write } from "../../store/store.ts";
import { arrangementKeys, changeWrites, SELF } from "../arrangements/arrangement.ts";
import { type ArrangementNeeds, createArrangements } from "../arrangements/arrangements.ts";
import { instant, OVERDUE, type Progress, progressWrites, readProgress, type Schedule, schedules } from "./schedule.ts";
import { calendarOf, missedSince } from "./timing.ts";

export function createScheduler(needs: ArrangementNeeds & { limits: { ownScheduleSeconds: number } }) {
  const { store, control, now, limits } = needs;
  const arrangements = createArrangements(schedules, needs);
  const { starter } = arrangements;

  async function isBusy(agent: AgentAddress, { lastThreadId: threadId, lastTurnId }: Progress): Promise<boolean> {
    const turn = threadId && (await readJson<StoredTurn>(store, keys.turns({ ...agent, threadId }) + lastTurnId));
    return turn ? !hasEnded(turn) : false;
  }

  /** Passes over every instant up to now. */
  async function advance(schedule: Schedule, progress: Progress, dueMs: number, nowMs: number) {
    const calendar = calendarOf(schedule, schedule.hidden.sinceMs);
    const missed = await missedSince(schedule, calendar, dueMs, nowMs);
    const restMs = schedule.createdBy === SELF ? limits.ownScheduleSeconds * 1000 - 1 : 0;
    const nextAt = instant(calendar(Math.max(nowMs, dueMs + restMs)));
    return { missed, moved: { ...progress, nextAt, missed: progress.missed + missed } };
  }

  /** An agent's own one-off goes once it has fired, and no longer counts against its limit. */
  async function firedWrites(agent: AgentAddress, schedule: Schedule, from: Progress, to: Progress): Promise<Write[]> {
    if (to.nextAt !== null || schedule.createdBy !== SELF) return progressWrites(agent, schedule, from, to);
    const setting = { store, records: control.records(agent.workspaceId), agent, nowMs: now() };
    return changeWrites(schedules, { before: schedule }, setting);
  }

  function requeue(runId: string, address: string): void {
    store.stage([
      [OVERDUE + runId, null],
      [dueKey(now(), "schedule", runId), address],
    ]);
  }

  async function fire({ key, id: runId, value: address }: DueEntry<AgentAddress>, id: string): Promise<void> {
    const done: Write = [key, null];
    const [schedule, agent] = [await arrangements.read(address, id), await starter.findAgent(address)];
    // A workspace file may have replaced or removed the schedule while its last firing was being written.
    if (!schedule || !agent || runId !== `${id}/${schedule.hidden.sinceMs}`) {
      return store.stage([done, [arrangementKeys.progress(schedules, address) + runId, null]]);
    }
    const progress = await readProgress(store, address, schedule);
    const dueMs = Date.parse(progress.nextAt ?? "");
    const nowMs = now();
    if (!(dueMs <= nowMs)) return store.stage([done, ...progressWrites(address, schedule, progress, progress)]);

    const { missed, moved } = await advance(schedule, progress, dueMs, nowMs);
    if (schedule.at === undefined && (await isBusy(address, progress))) {
      const skipped = { ...moved, skipped: progress.skipped + 1 };
      return store.stage([done, ...progressWrites(address, schedule, progress, skipped)]);
    }
    const { threadId, subject, attributes, input: text } = schedule;
    const last = { lastThreadId: threadId ?? newId("thr"), lastTurnId: newId("turn") };
    const fired = { ...moved, ...last, fired: progress.fired + 1, lastFiredAt: new Date(nowMs).toISOString() };
    const outcome = await starter.start(address.workspaceId, agent, schedule, {
      turnId: last.lastTurnId,
      thread: threadId ?? { id: last.lastThreadId, subject, attributes },
      request: {
        trigger: schedule.createdBy === SELF ? "self" : "schedule",
        input: [textPart(text)],
        metadata: { scheduleId: id, dueAt: progress.nextAt, missed },
      },
      rider: [done, ...(await firedWrites(address, schedule, progress, fired))],
    });
    if (outcome === "started") return;
    if (outcome === "no_thread") return arrangements.discard(address, id, [done]);
    store.stage([done, [OVERDUE + runId, JSON.stringify(address)]]);
    await starter.postpone(address, id, outcome, () => requeue(runId, JSON.stringify(address)));
  }

  return {
    arrangements,
    stop: starter.stop,

    /** The handler of the due index's `schedule` entries. */
    fire(entry: DueEntry<AgentAddress>): Promise<void> {
      const [id = ""] = entry.id.split("/");
      return arrangements.exclusive(id, () => fire(entry, id));
    },

    async start(): Promise<void> {
      for await (const page of pages(store, { prefix: OVERDUE })) for (const entry of page) requeue(...entry);
    },
  };
}
export type Scheduler = ReturnType<typeof createScheduler>;
