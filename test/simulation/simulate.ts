/** One simulation: clients act and faults strike, then both stop, and the rules are checked once all is at rest. */

import assert from "node:assert/strict";
import { keys } from "../../daemon/store/keys.ts";
import { shortName } from "../../policy/tool-names.ts";
import { createClients } from "./clients.ts";
import { createArchivedPlatter, type Platter } from "./disk.ts";
import { FAULTS, type Fault, startMachine } from "./machine.ts";
import { checkRules, readThreads } from "./rules.ts";
import { createRandom, createTimeline, type Timeline } from "./timeline.ts";
import { WORKSPACE } from "./workspace.ts";
import { createWorld } from "./world.ts";

const ACTIONS = 10;
/** Longer than any wait in the workspace, and than any pause before a retry. */
const QUIET_MS = 6000;
/** Long enough for an idle agent to be dropped from memory. */
const LULL_MS = 10_000;
const PATIENCE_MS = 600_000;

export interface Plan {
  seed: number;
  /** In place of random faults: this one alone, at the commit point with this number. Point 0 is never reached. */
  only?: { fault: Fault; point: number };
  /** Receives the faults, and then each thread's events, whether or not the rules held. */
  trace?(lines: string[]): void;
}

export interface Report {
  commitPoints: number;
  /** What the simulation met, so that a test can tell that it is not idle. */
  situations: string[];
}

const { workspaceId, entries } = WORKSPACE;

function situationOf({ type, data }: any): string {
  const detail = data.trigger ?? data.error?.code ?? data.status ?? data.outcome ?? data.kind ?? data.decision?.verdict;
  const repeat = type === "wait.opened" && data.message.includes("repeats");
  return [type, detail, data.status === "ok" && shortName(data.tool), repeat && "of a repeat"]
    .filter(Boolean)
    .join(" ");
}

async function comeToRest(platter: Platter, timeline: Timeline, report: Report): Promise<void> {
  for (let seen = -1; seen !== report.commitPoints; await timeline.sleep(QUIET_MS, "world")) seen = report.commitPoints;
  for (const prefix of [keys.work, keys.queue, keys.inbox(workspaceId)]) {
    assert.deepEqual(platter.range({ prefix }), [], `The daemon is idle, with unfinished work under ${prefix}`);
  }
}

export async function simulate({ seed, only, trace }: Plan): Promise<Report> {
  const [timeline, random] = [createTimeline(), createRandom(seed)];
  const { platter, archive } = createArchivedPlatter(entries);
  const world = createWorld({ timeline, random, platter, workspaceId });
  const report: Report = { commitPoints: 0, situations: [] };
  const faultRate = only ? 0 : random.pick([0, 0.005, 0.02, 0.05]);
  const faults = random.pick([FAULTS, FAULTS, ["crash"], ["kill worker"]] as const);
  const limits = { runningTurns: random.pick([1, 3, 100]), queuedTurnsPerThread: random.pick([2, 100]) };
  let stormy = true;

  function faultAtCommit(): Fault | undefined {
    if (++report.commitPoints === only?.point) return only.fault;
    return stormy && random.chance(faultRate) ? random.pick(faults) : undefined;
  }

  function note(fault: Fault): void {
    report.situations.push(fault);
    trace?.([`${new Date().toISOString().slice(14)} ${fault}`]);
  }

  const machine = startMachine({ timeline, random, world, platter, limits, faultAtCommit, note });

  async function play(): Promise<void> {
    timeline.after(PATIENCE_MS, () => assert.fail("The daemon never came to rest"), "world");
    const { act, memories } = createClients({ timeline, random, machine, platter, world });
    const actions = [];
    for (let count = 0; count < ACTIONS; count++) {
      await timeline.sleep(random.latency(40) + (random.chance(0.03) ? LULL_MS : 0), "world");
      actions.push(act());
      if (random.chance(5 * faultRate))
        timeline.after(random.latency(5), () => machine.inflict(random.pick(faults)), "world");
    }
    await timeline.sleep(500, "world");
    stormy = false;
    await Promise.all(actions);
    await comeToRest(platter, timeline, report);
    const threads = readThreads(archive);
    report.situations.push(...threads.flatMap(({ events }) => events.map(situationOf)));
    report.situations.push(
      ...memories.deletions.map(({ kind, told }) => `delete ${kind} ${"reply" in told ? "ok" : told.refused}`),
    );
    await machine.request((daemon) => checkRules(threads, { daemon, platter, archive, world, memories }));
  }

  try {
    await timeline.run(play, machine.excuses);
    return report;
  } finally {
    const line = (event: any) => `${event.seq} ${event.at.slice(14)} ${situationOf(event)} ${event.data.callId ?? ""}`;
    trace?.(readThreads(archive).flatMap(({ events }, index) => [`thread ${index + 1}`, ...events.map(line)]));
  }
}
