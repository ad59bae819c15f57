import Type from "typebox";
import { invalid } from "../../errors.ts";
import { builtin } from "../../gateways/action/builtin.ts";
import type { Limits } from "../../settings.ts";
import type { Store } from "../../store/store.ts";
import { ownArrangements } from "../arrangements/own-arrangements.ts";
import { PageInput, ThreadChoice, threadIdOf } from "../arrangements/tool-inputs.ts";
import { Seconds } from "../waits/tools.ts";
import { firstDueAt, ScheduleBody } from "./schedule.ts";
import type { Scheduler } from "./scheduler.ts";
import { calendarOf, checkedTiming, type Timing } from "./timing.ts";

/** A cron is refused if any of this many gaps is too short. The scheduler holds later ones to the limit. */
const GAPS_CHECKED = 60;

function checkPace(timing: Timing, nowMs: number, seconds: number): void {
  const calendar = calendarOf(timing, nowMs);
  const gaps = timing.cron === undefined ? 1 : GAPS_CHECKED;
  let lastMs = timing.cron === undefined ? nowMs : calendar(nowMs);
  for (let gap = 0; gap < gaps && lastMs !== undefined; gap++) {
    const nextMs = timing.at === undefined ? calendar(lastMs) : Date.parse(timing.at);
    if (nextMs !== undefined && nextMs - lastMs < seconds * 1000) {
      const now = new Date(nowMs).toISOString();
      const rule = `An agent's own schedule fires no sooner, and no more often, than every ${seconds} s`;
      throw invalid("", `${rule} (limits.ownScheduleSeconds). It is now ${now}.`);
    }
    lastMs = nextMs;
  }
}

export function scheduleTools({ arrangements }: Scheduler, needs: { store: Store; limits: Limits; now(): number }) {
  const { store, limits, now } = needs;
  const own = ownArrangements(arrangements, store);
  const { threadId: _threadId, ...fields } = ScheduleBody.properties;
  return [
    builtin({
      name: "schedules.create",
      description:
        "Have yourself started later with the given input. Give one of cron, everySeconds, at and inSeconds (once, from now)",
      input: { ...fields, inSeconds: Type.Optional(Seconds), thread: ThreadChoice },
      effect: "write",
      async run(input, call) {
        const { inSeconds, thread, ...given } = input;
        const nowMs = now();
        if (inSeconds !== undefined && given.at !== undefined) throw invalid("inSeconds", "stands in for at; keep one");
        const at = inSeconds === undefined ? given.at : new Date(nowMs + inSeconds * 1000).toISOString();
        const body = { ...given, at, threadId: threadIdOf(thread, call) };
        checkPace(checkedTiming(body, nowMs), nowMs, limits.ownScheduleSeconds);
        const allowance = { limit: limits.ownSchedules, notBeforeMs: nowMs + limits.ownScheduleSeconds * 1000 };
        const making = { tool: "tool:builtin:schedules.create", input, body };
        return own.create(call, making, allowance, (schedule) => ({
          id: schedule.id,
          nextAt: firstDueAt(schedule),
        }));
      },
    }),
    builtin({
      name: "schedules.list",
      description: "List your schedules, and tell the time",
      input: PageInput,
      effect: "read",
      async run({ after, limit = 100 }, call) {
        const found = await own.list(call, { after, limit: limit + 1 });
        const views = found.slice(0, limit).map((schedule) => arrangements.view(call.owner, schedule, store));
        return { now: new Date(now()).toISOString(), schedules: await Promise.all(views), more: found.length > limit };
      },
    }),
    builtin({
      name: "schedules.delete",
      description: "Delete a schedule that you made",
      input: { id: Type.String({ maxLength: 128, description: "Its id or name" }) },
      effect: "idempotent",
      run: ({ id }, call) => own.remove(call, id),
    }),
  ];
}
