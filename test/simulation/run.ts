/**
 * Runs simulations, and prints how often each situation arose as JSON. At the first failure it says how to repeat it.
 *
 *     node --import tsx test/simulation/run.ts --seed 1 --seeds 10000
 */

import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { FAULTS, type Fault } from "./machine.ts";
import { type Plan, type Report, simulate } from "./simulate.ts";

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    seeds: { type: "string", default: "1" },
    /** How many of the seeds are also run once for every commit point, with a fault just there. */
    sweeps: { type: "string", default: "0" },
    fault: { type: "string" },
    point: { type: "string" },
    trace: { type: "boolean" },
  },
});

const counts: Record<string, number> = {};

async function run({ seed, only }: Plan) {
  const trace = values.trace ? (lines: string[]) => console.log(lines.join("\n")) : undefined;
  try {
    const report = await simulate({ seed, only, trace });
    for (const name of [only ? "swept runs" : "seeds", ...report.situations]) counts[name] = (counts[name] ?? 0) + 1;
    return report;
  } catch (error) {
    const where = only ? ` --fault "${only.fault}" --point ${only.point}` : "";
    console.error(error);
    console.error(
      `Seed ${seed} failed. To repeat it: node --import tsx test/simulation/run.ts --seed ${seed}${where} --trace`,
    );
    process.exit(1);
  }
}

async function sweep(seed: number, faults: readonly Fault[]): Promise<void> {
  const { commitPoints } = await run({ seed, only: { fault: "crash", point: 0 } });
  for (let point = 1; point <= commitPoints; point++) {
    for (const fault of faults) await run({ seed, only: { fault, point } });
  }
}

const fault = values.fault as Fault | undefined;
const only = fault && values.point ? { fault, point: Number(values.point) } : undefined;
let last: Report | undefined;
for (let index = 0; index < Number(values.seeds); index++) {
  const seed = Number(values.seed) + index;
  last = await run({ seed, only });
  if (index < Number(values.sweeps)) await sweep(seed, fault ? [fault] : FAULTS);
}
const again = await simulate({ seed: Number(values.seed) + Number(values.seeds) - 1, only });
assert.deepEqual(again, last, "A seed did not repeat exactly, so something in the simulation is left to real chance");
console.log(JSON.stringify(Object.fromEntries(Object.entries(counts).sort(([a], [b]) => a.localeCompare(b))), null, 2));
