import { setTimeout as sleep } from "node:timers/promises";
import { call } from "../support/daemon.ts";
import type { DaemonProcess } from "../support/daemon-process.ts";
import { load, median, report, timeMs, withDaemon } from "./harness.ts";

const WAITS = 100_000;
const AGENTS = 10;

/** The medians of three starts. Memory is read once the workers have loaded and the due index has been scanned. */
async function measureStarts(daemon: DaemonProcess) {
  const [startsMs, cpuMs, memoriesMb]: number[][] = [[], [], []];
  for (let round = 0; round < 3; round++) {
    await daemon.stop();
    startsMs.push(await daemon.start());
    cpuMs.push(daemon.usage().cpuMs);
    await sleep(2000);
    memoriesMb.push(daemon.usage().memoryMb);
  }
  return { startMs: median(startsMs), cpuMs: median(cpuMs), memoryMb: median(memoriesMb) };
}

export default () =>
  withDaemon({}, async (daemon) => {
    const hooks = [{ on: "tool.before", tool: "tool:builtin:memory.set", do: "ask" }];
    const agents = await Promise.all(Array.from({ length: AGENTS }, () => daemon.admin.agent({ hooks })));
    const inputs = [
      call("memory.set", { key: "a", value: 1 }),
      call("wait.ask", { question: "Which order?" }),
      call("wait.sleep", { seconds: 86_400 }),
    ];
    const empty = await measureStarts(daemon);

    const { perSecond } = await load({ count: WAITS, atOnce: 64 }, async (index) => {
      const { status } = await agents[index % AGENTS].run(inputs[index % inputs.length]);
      if (status !== "waiting") throw new Error(`A turn is ${status}`);
    });
    report("Opening 100,000 waits, each on its own thread", perSecond, "waits/s");
    report("Memory just after that load, before any restart", daemon.usage().memoryMb, "MB");

    const full = await measureStarts(daemon);
    report("Memory that they add", full.memoryMb - empty.memoryMb, "MB", { atMost: 50 });
    report("Start-up time that they add", full.startMs - empty.startMs, "ms", { atMost: 1000 });
    report("Start-up CPU time that they add", full.cpuMs - empty.cpuMs, "ms");
    const [wait] = (await daemon.admin.get("/v1/waits?kind=approval")).data;
    const agent = agents.find(({ id }) => id === wait.agentId)!;
    const approveMs = await timeMs(async () => {
      await agent.resolve(wait, { decision: "approve" });
      const { status } = await agent.settled({ id: wait.turnId });
      if (status !== "completed") throw new Error(`The approved turn is ${status}`);
    });
    report("Approving the oldest, until its turn ends", approveMs, "ms");
  });
