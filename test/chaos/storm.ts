/** Kills a daemon and its workers over and over while it is under load, and then audits it. */

import { setTimeout as sleep } from "node:timers/promises";
import { audit } from "./audit.ts";
import { startLoad } from "./load.ts";
import { openStage, type Stage } from "./stage.ts";

const KILL_WORKER = new URL("kill-worker.js", import.meta.url).href;
const STALL_MS = 60_000;

const upTo = (most: number) => Math.floor(Math.random() * (most + 1));

/** Kills are timed by the daemon's progress, so that they find it busy on a machine of any speed. */
async function afterSomeWork({ bank, daemon }: Stage): Promise<void> {
  for (let payments = 1 + upTo(20); payments > 0; payments--) {
    await bank.nextPayment(AbortSignal.timeout(STALL_MS)).catch(async () => {
      const ask = (path: string) => daemon.admin.send("GET", path).then(({ text }) => text.slice(0, 2000), String);
      const answers = ["/healthz", "/v1/waits", "/v1/agents/teller-1/turns?limit=4"].map(ask);
      console.error(await Promise.race([Promise.all(answers), sleep(10_000, "It does not answer.")]));
      throw new Error(`The daemon has stopped making payments. Its log ends:\n${daemon.log.slice(-4000)}`);
    });
  }
  await sleep(upTo(20));
}

export async function runStorm(kills: number, onKill: (count: number) => void = () => {}) {
  const stage = await openStage(2);
  const { daemon } = stage;
  const start = () => daemon.start(([node, ...rest]) => [node, "--import", KILL_WORKER, ...rest]);
  const killed = { daemons: 0, workers: 0 };

  async function kill(): Promise<void> {
    const ending = await daemon.stop("SIGKILL");
    if (ending !== "SIGKILL")
      throw new Error(`The daemon ended by itself with ${String(ending)}:\n${daemon.log.slice(-4000)}`);
    killed.workers += daemon.log.split("A worker died").length - 1;
    daemon.log = "";
    onKill(++killed.daemons);
  }

  try {
    const startMs = await start();
    await stage.furnish();
    const load = startLoad(daemon.admin);
    while (killed.daemons < kills) {
      if (killed.daemons % 2 === 0) {
        await afterSomeWork(stage);
        process.kill(daemon.pid, "SIGUSR2");
      }
      await afterSomeWork(stage);
      await kill();
      // One kill in five comes while the daemon is opening its store or resuming its turns.
      if (killed.daemons % 5 === 3 && killed.daemons < kills) {
        const starting = start().catch(() => {});
        await Promise.race([starting, sleep(startMs * (0.5 + Math.random()))]);
        await Promise.all([kill(), starting]);
      }
      await start();
      load.restarted();
    }
    return { killed, ...(await audit(stage, await load.stop())) };
  } finally {
    await stage.close();
  }
}
