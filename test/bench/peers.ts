/** Writ beside its peers, in one run. Install them first, with `npm ci --prefix test/bench/peers`. */

import assert from "node:assert/strict";
import { compileAccess } from "../../policy/index.ts";
import { measure, roles, tools } from "./decisions.ts";
import { median, report, withDaemon } from "./harness.ts";
import { casl, cedar } from "./peers/engines.ts";
import { RUNTIMES, withRuntime } from "./peers/runtimes.ts";
import { folderMb, measureL, measureW, PLUGINS, type RunTurn, withModel, writAgent } from "./workload/workload.ts";

const onWrit = <Result>(baseUrl: string, kind, work: (runTurn: RunTurn) => Promise<Result>) =>
  withDaemon({ plugins: PLUGINS }, async (daemon) => work((await writAgent(daemon, baseUrl, kind)).runTurn));

async function compareW(baseUrl: string) {
  const [[restateName, startRestate], ...slower] = Object.entries(RUNTIMES);
  const [restate, builtin, plugin] = await withRuntime(startRestate, baseUrl, (onRestate) =>
    onWrit(baseUrl, "builtin", (onBuiltin) =>
      onWrit(baseUrl, "plugin", (onPlugin) => measureW(onRestate, onBuiltin, onPlugin)),
    ),
  );
  const peers = new Map([[restateName, restate]]);
  for (const [name, start] of slower) peers.set(name, (await withRuntime(start, baseUrl, (on) => measureW(on)))[0]);
  for (const [name, { perSecond, aloneMs }] of peers) {
    report(`${name}: W, 64 at once`, perSecond, "turns/s");
    report(`${name}: W, median latency alone`, aloneMs, "ms");
  }
  const quickestMs = Math.min(restate.aloneMs / 2, ...[...peers.values()].map(({ aloneMs }) => aloneMs));
  for (const [name, { rates, perSecond, aloneMs }, atLeast, alone] of [
    ["W-builtin", builtin, 2, { atMost: quickestMs }],
    ["W-plugin", plugin, 1.25, undefined],
  ] as const) {
    const ratios = rates.map((rate, round) => rate / restate.rates[round]);
    const spread = `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
    report(`Writ: ${name}, 64 at once`, perSecond, "turns/s");
    report(`Writ: ${name}, over Restate's in a round (${spread})`, median(ratios), "times", { atLeast });
    report(`Writ: ${name}, median latency alone`, aloneMs, "ms", alone);
  }
}

async function compareL(baseUrl: string) {
  const lastsMs: number[] = [];
  for (const [name, start] of Object.entries(RUNTIMES)) {
    await withRuntime(start, baseUrl, async (runTurn, folder) => {
      const before = folderMb(folder);
      lastsMs.unshift(await measureL(runTurn));
      report(`${name}: L, turn 200`, lastsMs[0], "ms");
      report(`${name}: L, growth on disk`, folderMb(folder) - before, "MB");
    });
  }
  report("Writ: L, turn 200", await onWrit(baseUrl, "builtin", measureL), "ms", { atMost: Math.min(...lastsMs) });
}

function compareDecisions() {
  const access = compileAccess(roles);
  const writ = measure(({ tool, input }) => access.allows(tool, input));
  const peers = {
    CASL: measure(casl()),
    "Cedar-wasm": measure(cedar(tools, false), 3),
    "Cedar-wasm, indexed by tool": measure(cedar(tools, true), 3),
  };
  for (const [name, { nanoseconds, allowed }] of Object.entries(peers)) {
    assert.equal(allowed, writ.allowed, `${name} disagrees`);
    report(`${name}: a decision`, nanoseconds, "ns");
  }
  const atMost = Math.min(peers.CASL.nanoseconds / 1.5, peers["Cedar-wasm"].nanoseconds / 100);
  report("Writ: a decision", writ.nanoseconds, "ns", { atMost });
}

export default async function () {
  compareDecisions();
  await withModel(compareW);
  await withModel(compareL);
}
