import { setTimeout as sleep } from "node:timers/promises";
import { eventually, settledTurns } from "../support/eventually.ts";
import { load, report, timeMs, withDaemon } from "./harness.ts";

const SUBSCRIBERS = 1000;
const BACKLOG = 2000;
const TARGET_MS = 2000;

export default () =>
  withDaemon({}, async (daemon) => {
    const api = daemon.admin;
    const reader = await api.agent();
    const names = Array.from({ length: SUBSCRIBERS }, (_, index) => `subscriber-${index}`);
    const subscriptions = [{ name: "news", feed: "news" }];
    await api.post("/v1/apply", {
      feeds: [{ name: "news" }, { name: "busy" }],
      agents: names.map((name) => ({ name, profileId: reader.profileId, subscriptions })),
    });

    const { cpuMs } = daemon.usage();
    const sentMs = Date.now();
    await api.post("/v1/feeds/news/messages", { data: { headline: "Hello" } });
    // The turns' own times are read afterwards, so that asking does not slow them.
    await sleep(TARGET_MS);
    await settledTurns(api, { path: `/v1/agents/${names.at(-1)}` }, 1);
    const usedMs = daemon.usage().cpuMs - cpuMs;
    const turns = [];
    for (const name of names) turns.push(...(await settledTurns(api, { path: `/v1/agents/${name}` }, 1)));
    if (turns.length !== SUBSCRIBERS) throw new Error(`One message made ${turns.length} turns`);
    const lastMs = Math.max(...turns.map(({ endedAt }) => Date.parse(endedAt))) - sentMs;
    report("one message, until 1,000 subscribers' turns have ended", lastMs, "ms", { atMost: TARGET_MS });
    report("the daemon's CPU time for that", usedMs, "ms");

    await api.post(`${reader.path}/subscriptions`, { name: "busy", feed: "busy" });
    await api.post(`${reader.path}/suspend`);
    const sent = await load({ count: BACKLOG, atOnce: 64 }, (data) => api.post("/v1/feeds/busy/messages", { data }));
    report("messages published, 64 at once", sent.perSecond, "/s");
    const catchUpMs = await timeMs(async () => {
      await api.post(`${reader.path}/resume`);
      await eventually(
        () => api.get(`${reader.path}/subscriptions/busy`),
        ({ delivered }) => delivered === BACKLOG,
      );
    });
    report("one subscriber catching up", (1000 * BACKLOG) / catchUpMs, "turns/s");
  });
