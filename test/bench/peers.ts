/** Writ beside its peers, in one run. Install them first, with `npm ci --prefix test/bench/peers`. */

import assert from "node:assert/strict";
import { compileAccess } from "../../policy/index.ts";
import { measure, roles, tools } from "./decisions.ts";
import { report, withDaemon } from "./harness.ts";
import { casl, cedar } from "./peers/engines.ts";
import { RUNTIMES, withRuntime } from "./peers/runtimes.ts";
import { folderMb, measureL, measureW, PLUGINS, withModel, writAgent } from "./workload/workload.ts";

async function compareTurns(baseUrl: string) {
  const peers = [];
  // Restate runs last, and so next to Writ, since a shared machine's speed drifts.
  for (const [name, start] of Object.entries(RUNTIMES).reverse()) {
    const w = await withRuntime(start, baseUrl, measureW);
    const [lastMs, grownMb] = await withRuntime(start, baseUrl, async (runTurn, folder) => {
      const before = folderMb(folder);
      return [await measureL(runTurn), folderMb(folder) - before];
    });
    report(`${name}: W, 64 at once`, w.perSecond, "turns/s");
    report(`${name}: W, median latency alone`, w.aloneMs, "ms");
    report(`${name}: L, turn 200`, lastMs, "ms");
    report(`${name}: L, growth on disk`, grownMb, "MB");
    peers.push({ ...w, lastMs });
  }
  const [restate, ...others] = peers.reverse();
  const onWrit = <Result>(kind, work: (runTurn) => Promise<Result>) =>
    withDaemon({ plugins: PLUGINS }, async (daemon) => work((await writAgent(daemon, baseUrl, kind)).runTurn));
  const [builtin, plugin] = [await onWrit("builtin", measureW), await onWrit("plugin", measureW)];
  const quickest = Math.min(restate.aloneMs / 2, ...others.map(({ aloneMs }) => aloneMs));
  report("Writ: W-builtin, 64 at once", builtin.perSecond, "turns/s", { atLeast: 2 * restate.perSecond });
  report("Writ: W-builtin, median latency alone", builtin.aloneMs, "ms", { atMost: quickest });
  report("Writ: W-plugin, 64 at once", plugin.perSecond, "turns/s", { atLeast: 1.25 * restate.perSecond });
  report("Writ: W-plugin, median latency alone", plugin.aloneMs, "ms");
  report("Writ: L, turn 200", await onWrit("builtin", measureL), "ms", {
    atMost: Math.min(...peers.map(({ lastMs }) => lastMs)),
  });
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
  await withModel(compareTurns);
}
