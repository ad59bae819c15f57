/** Ten times the load that the daemon can serve, and neighbours that behave badly. */

import { setTimeout as sleep } from "node:timers/promises";
import type { DaemonProcess } from "../support/daemon-process.ts";
import { load, percentile, report, withDaemon } from "./harness.ts";
import { PLUGINS, withModel, writAgent } from "./workload/workload.ts";

const SPINNER = `export default { tools: { go: { description: "Spin", input: { type: "object" }, effect: "read", run() { for (;;); } } } };`;

/** On the slow model, 1,000 running turns finish 100 a second, so 1,000 posts a second are ten times too many. */
async function overload(daemon: DaemonProcess, baseUrl: string) {
  const { agent, post } = await writAgent(daemon, baseUrl, "slow");
  const accepted: object[] = [];
  const refusalsMs: number[] = [];
  const began = performance.now();
  await load({ count: 30_000, atOnce: 64 }, async (index) => {
    await sleep(began + index - performance.now());
    const sentMs = performance.now();
    const { status, body } = await post();
    if (status === 202) accepted.push(body);
    else if (status === 429) refusalsMs.push(performance.now() - sentMs);
    else throw new Error(JSON.stringify(body));
  });
  report("overload: posts refused, of 30,000", refusalsMs.length, "");
  report("overload: a 429, p99", percentile(refusalsMs, 0.99), "ms");
  report("overload: peak memory", daemon.usage().peakMemoryMb, "MB");
  await daemon.stop("SIGKILL");
  await daemon.start();
  await daemon.admin.patch("/v1/profiles/slow", { models: ["builtin/script"] });
  let lost = 0;
  for (const turn of accepted) if ((await agent.settled(turn)).status !== "completed") lost++;
  report("overload: acknowledged turns lost, after a SIGKILL", lost, "", { atMost: 0 });
}

async function neighbours(daemon: DaemonProcess, baseUrl: string) {
  const { runTurn } = await writAgent(daemon, baseUrl, "plugin");
  const rate = async () => (await load({ seconds: 8, atOnce: 64 }, () => runTurn())).perSecond;
  await rate();
  const alone = await rate();
  report("W-plugin alone", alone, "turns/s");
  const beside = async (name: string, atOnce: number, nuisance: () => Promise<unknown>) => {
    const noise = load({ seconds: 10, atOnce }, nuisance);
    await sleep(2000);
    report(`W-plugin beside ${name}`, await rate(), "turns/s", { atLeast: alone / 3 });
    await noise;
  };
  const spinner = await daemon.admin.agent();
  await beside("a plugin that spins, called 8 at once", 8, () => spinner.run("call spin.go"));
  await beside(
    "an agent that is flooded with posts",
    64,
    (await writAgent(daemon, baseUrl, "builtin")).post.bind(null, {}),
  );
}

export default () =>
  withModel(async (baseUrl) => {
    await withDaemon({ settings: { limits: { runningTurns: 1000 } } }, (daemon) => overload(daemon, baseUrl));
    await withDaemon({ plugins: { ...PLUGINS, "spin.ts": SPINNER } }, (daemon) => neighbours(daemon, baseUrl));
  });
