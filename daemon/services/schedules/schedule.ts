/** What a schedule is, and the entry in the due index that it keeps. */

import Type, { type Static } from "typebox";
import type { AgentAddress } from "../../../actors/ports.ts";
import { invalid } from "../../errors.ts";
import { dueKey } from "../../store/keys.ts";
import { type Reader, readJson, type Write } from "../../store/store.ts";
import {
  type Arrangement,
  type ArrangementKind,
  arrangementBody,
  arrangementKeys,
  Instructions,
} from "../arrangements/arrangement.ts";
import { calendarOf, checkedTiming, type Timing } from "./timing.ts";

const TEN_YEARS_SECONDS = 315_360_000;
/** A time this recent was meant as "now", and fires at once. */
const GRACE_MS = 60_000;

export const ScheduleBody = arrangementBody({
  input: Instructions,
  cron: Type.Optional(
    Type.String({ maxLength: 512, description: "Minute, hour, day, month and weekday, as in 30 9 * * MON-FRI" }),
  ),
  timezone: Type.Optional(Type.String({ maxLength: 64, description: "For cron, as in Europe/Paris; UTC by default" })),
  everySeconds: Type.Optional(Type.Number({ minimum: 1, maximum: TEN_YEARS_SECONDS })),
  at: Type.Optional(Type.String({ description: "Once, at a time such as 2030-01-31T09:00:00Z" })),
});
export type ScheduleBody = Static<typeof ScheduleBody>;

const Progress = Type.Object({
  nextAt: Type.Union([Type.String(), Type.Null()], { description: "Null once it will never fire again" }),
  fired: Type.Integer(),
  missed: Type.Integer({ description: "Instants that passed while the daemon or the agent could not run" }),
  skipped: Type.Integer({ description: "Instants at which its last turn had not ended" }),
  lastFiredAt: Type.Optional(Type.String()),
  lastThreadId: Type.Optional(Type.String()),
  lastTurnId: Type.Optional(Type.String()),
});
export type Progress = Static<typeof Progress>;

export interface ScheduleFields extends Timing {
  input: string;
  /** When its timing was set. Progress is kept under this, so a firing of the old timing cannot disturb the new. */
  hidden: { sinceMs: number; notBeforeMs?: number };
}
export type Schedule = Arrangement & ScheduleFields;

const NO_PROGRESS: Progress = { nextAt: null, fired: 0, missed: 0, skipped: 0 };

/** By id: the address of each schedule that is due, and whose agent cannot take a turn. Start-up reads it. */
export const OVERDUE = "overdue/";

const runId = ({ id, hidden }: Schedule) => `${id}/${hidden.sinceMs}`;
const progressKey = (agent: AgentAddress, schedule: Schedule) =>
  arrangementKeys.progress(schedules, agent) + runId(schedule);

export const readProgress = async (store: Reader, agent: AgentAddress, schedule: Schedule) =>
  (await readJson<Progress>(store, progressKey(agent, schedule))) ?? NO_PROGRESS;

/** Replaces a schedule's progress, and moves its entry in the due index to match. */
export function progressWrites(agent: AgentAddress, schedule: Schedule, from?: Progress, to?: Progress): Write[] {
  const due = (nextAt: string) => dueKey(Date.parse(nextAt), "schedule", runId(schedule));
  const writes: Write[] = [[progressKey(agent, schedule), to ? JSON.stringify(to) : null]];
  if (from?.nextAt) writes.push([due(from.nextAt), null], [OVERDUE + runId(schedule), null]);
  if (to?.nextAt) writes.push([due(to.nextAt), JSON.stringify(agent)]);
  return writes;
}

export const instant = (ms: number | undefined) => (ms === undefined ? null : new Date(ms).toISOString());

export function firstDueAt(schedule: Schedule): string | null {
  const { sinceMs, notBeforeMs } = schedule.hidden;
  const graceMs = schedule.at === undefined ? 0 : GRACE_MS;
  return instant(calendarOf(schedule, sinceMs)(notBeforeMs === undefined ? sinceMs - graceMs : notBeforeMs - 1));
}

const sameTiming = (left: Timing, right: Timing) =>
  (["cron", "timezone", "everySeconds", "at"] as const).every((field) => left[field] === right[field]);

export const schedules: ArrangementKind<ScheduleBody, ScheduleFields> = {
  plural: "schedules",
  singular: "schedule",
  idPrefix: "sched",
  body: ScheduleBody,
  shown: Progress.properties,

  build({ input, ...given }, previous, { nowMs, notBeforeMs, warn }) {
    const timing = checkedTiming(given, nowMs);
    if (previous && sameTiming(previous, timing)) return { input, ...timing, hidden: previous.hidden };
    if (timing.at !== undefined && Date.parse(timing.at) <= nowMs - GRACE_MS) {
      const message = `${timing.at} has passed, so this would never fire`;
      if (!warn) throw invalid("at", message);
      warn({ path: "at", message });
    }
    const sinceMs = nowMs === previous?.hidden.sinceMs ? nowMs + 1 : nowMs;
    return { input, ...timing, hidden: { sinceMs, notBeforeMs } };
  },

  async transition({ before, after }, { store, agent }) {
    if (before?.hidden.sinceMs === after?.hidden.sinceMs) return [];
    const progress = before ? await readProgress(store, agent, before) : NO_PROGRESS;
    return [
      ...(before ? progressWrites(agent, before, progress) : []),
      ...(after ? progressWrites(agent, after, undefined, { ...progress, nextAt: firstDueAt(after) }) : []),
    ];
  },

  progress: (schedule, agent, store) => readProgress(store, agent, schedule),
};
