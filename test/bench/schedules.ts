import { setTimeout as sleep } from "node:timers/promises";
import { settledTurns } from "../support/eventually.ts";
import { load, median, report, withDaemon } from "./harness.ts";

const SCHEDULES = 100_000;
const PER_FILE = 10_000;
const IDLE_MS = 20_000;
const FIRINGS = 20;

export default () =>
  withDaemon({}, async (daemon) => {
    const api = daemon.admin;
    const [idle, timed] = [await api.agent(), await api.agent()];
    const { elapsedMs } = await load({ count: SCHEDULES / PER_FILE }, (file) => {
      const schedules = Array.from({ length: PER_FILE }, (_, index) => ({
        name: `${file}-${index}`,
        input: "go",
        everySeconds: 86_400 + index,
      }));
      return api.post("/v1/apply", { agents: [{ name: idle.name, profileId: idle.profileId, schedules }] });
    });
    report("applying 100,000 schedules", elapsedMs, "ms");
    await daemon.stop();
    report("start-up with 100,000 schedules", await daemon.start(), "ms");

    // Compaction and the collection of start-up's garbage are not idling.
    await sleep(10_000);
    const { cpuMs } = daemon.usage();
    await sleep(IDLE_MS);
    report("idle with 100,000 schedules", (100 * (daemon.usage().cpuMs - cpuMs)) / IDLE_MS, "% core", { atMost: 1 });

    for (let index = 0; index < FIRINGS; index++) {
      await api.post(`${timed.path}/schedules`, { input: "go", at: new Date(Date.now() + 1000 + 200 * index) });
    }
    await sleep(1000 + 200 * FIRINGS);
    const lateMs: number[] = [];
    for (const turn of await settledTurns(api, timed, FIRINGS)) {
      const [started] = await timed.events(turn, "turn.started");
      lateMs.push(Date.parse(started.at) - Date.parse(turn.metadata.dueAt));
    }
    report("from a due time to its turn's start, median", median(lateMs), "ms");
    report("from a due time to its turn's start, worst of 20", Math.max(...lateMs), "ms", { atMost: 100 });
  });
