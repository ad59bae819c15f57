/** The main thread's side of the agent pool: what it serves to workers, and how their work is resumed. */

import { extname } from "node:path";
import type { Logger } from "pino";
import { type Channel, ChannelClosed } from "../actors/channel.ts";
import { createPool, positionOf, type WorkerLife } from "../actors/pool.ts";
import type { ActionPort, Evaluate, ThreadAddress } from "../actors/ports.ts";
import { createQuarantine, type Ruling } from "../actors/quarantine.ts";
import { toolboxOf } from "../actors/toolbox.ts";
import { DAEMON } from "../actors/turn.ts";
import type { SnapshotClaims, VerifiedSnapshot } from "../policy/snapshot.ts";
import type { Admission } from "./control/admission.ts";
import type { Credentials } from "./gateways/credentials.ts";
import type { Keyring } from "./keyring.ts";
import { blobFolder } from "./services/artifacts/blobs.ts";
import type { Deltas } from "./services/turns/deltas.ts";
import type { Settings } from "./settings.ts";
import type { Configs } from "./store/configs.ts";
import { addressIn, keys } from "./store/keys.ts";
import { pages, type Store, type Write } from "./store/store.ts";
import type { FlatWrites, MainServices, WorkerCommands, WorkerSetup } from "./worker-link.ts";

const RESUMED_AT_ONCE = 256;

const CRASHED = {
  code: "worker_crashed",
  message: "The turn kept killing its worker, so it was not resumed again.",
} as const;

interface Needs {
  settings: Settings;
  store: Store;
  configs: Configs;
  keyring: Keyring;
  admission: Admission;
  action: ActionPort;
  credentials: Credentials;
  deltas: Deltas;
  evaluate: Evaluate;
  log: Logger;
  /** Real threads, unless a simulation hosts the agents itself. */
  openPool?: typeof createPool;
}

type Worker = Channel<WorkerCommands>;
type Quarantine = ReturnType<typeof createQuarantine>;

function paired(flat: FlatWrites): Write[] {
  const writes: Write[] = [];
  for (let at = 0; at < flat.length; at += 2) writes.push([flat[at], flat[at + 1]] as Write);
  return writes;
}

function servicesFor(needs: Needs, died: AbortSignal): MainServices {
  const { store, configs, admission, action, credentials, deltas, evaluate, log } = needs;
  const running = new Map<string, AbortController>();
  died.addEventListener("abort", () => running.forEach((call) => call.abort()));

  async function snapshotOf(claims: SnapshotClaims): Promise<VerifiedSnapshot> {
    const found = await configs.find(claims.workspaceId, claims.configSha256);
    if (found === undefined) throw new Error(`The configuration ${claims.configSha256} is missing or altered`);
    return { claims, config: found.config } as VerifiedSnapshot;
  }

  return {
    ...admission,
    get: (key) => store.get(key),
    range: (range) => store.range(range),
    stage: (writes) => store.stage(paired(writes)),
    flush: () => store.flush(),
    hurry: () => store.hurry(),
    async run(claims, call) {
      const controller = new AbortController();
      running.set(call.callId, controller);
      try {
        const snapshot = await snapshotOf(claims);
        if (toolboxOf(snapshot.config).find(call.tool)?.local) return await action.run(snapshot, call, died);
        await store.flush();
        if (controller.signal.aborted) return { status: "cancelled", message: "" };
        return await action.run(snapshot, call, controller.signal);
      } finally {
        running.delete(call.callId);
      }
    },
    abort: (callId) => running.get(callId)?.abort(),
    spill: async (claims, callId, text) => action.spill(await snapshotOf(claims), callId, text),
    evaluate,
    async credential(wanted, refusedToken) {
      const connection = await credentials.find(wanted);
      const { credential, renewAtMs } = await credentials.open(wanted.workspaceId, connection, refusedToken);
      return { credential, renewAtMs };
    },
    delta: deltas.publish,
    reportBug: (error) => log.error({ err: error }, "A turn met a fault"),
  };
}

async function resume(worker: Worker, { cleared, guilty }: Ruling, quarantine: Quarantine) {
  for (const address of guilty) {
    await worker.call("stop", address, undefined, { ...DAEMON, reason: CRASHED.message, error: CRASHED });
  }
  for (let start = 0; start < cleared.length; start += RESUMED_AT_ONCE) {
    await Promise.all(cleared.slice(start, start + RESUMED_AT_ONCE).map((address) => worker.call("resume", address)));
  }
  await quarantine.holdTrials((address) => worker.call("trial", address));
}

export function createWorkers(needs: Needs) {
  const { settings, store, keyring, deltas, log, openPool = createPool } = needs;
  const { limits, workers: size } = settings;
  const quarantines = new Map<number, Quarantine>();

  async function unfinishedAt(position: number): Promise<ThreadAddress[]> {
    const addresses: ThreadAddress[] = [];
    for await (const page of pages(store, { prefix: keys.work, keysOnly: true })) {
      addresses.push(
        ...page.map(([key]) => addressIn(key)).filter(({ agentId }) => positionOf(agentId, size) === position),
      );
    }
    return addresses;
  }

  async function prepare(
    position: number,
    death?: { cause: unknown },
  ): Promise<WorkerLife<WorkerSetup, WorkerCommands>> {
    const quarantine = quarantines.get(position) ?? createQuarantine();
    quarantines.set(position, quarantine);
    const unfinished = await unfinishedAt(position);
    if (death) log.error({ err: death.cause, threads: unfinished.length }, "A worker died, and its turns will resume");
    const ruling = death ? quarantine.rule(unfinished) : { cleared: unfinished, guilty: [], suspects: [] };
    const { queuedTurnsPerThread, shownOutputBytes, approvalSeconds } = limits;
    return {
      setup: {
        limits: {
          queuedTurnsPerThread,
          shownOutputBytes,
          approvalSeconds,
          runningTurns: Math.ceil(limits.runningTurns / size),
        },
        keys: keyring.keySet(),
        egressAllow: settings.egress.allow,
        blobFolder: blobFolder(settings.data),
        stallMs: limits.modelStallSeconds * 1000,
        suspects: [...ruling.suspects, ...ruling.guilty].map(({ threadId }) => threadId),
        watched: deltas.watchedThreads(),
      },
      services: (died) => servicesFor(needs, died),
      started(worker) {
        resume(worker, ruling, quarantine).catch((error: unknown) => {
          if (!(error instanceof ChannelClosed)) log.error({ err: error }, "Unfinished turns could not be resumed");
        });
      },
    };
  }

  const pool = openPool({ file: new URL(`./worker${extname(import.meta.url)}`, import.meta.url), size, prepare });
  deltas.onWatch((threadId, watched) => void pool.askAll((worker) => worker.tell("setWatched", threadId, watched)));

  /** A command that fails once the store has, fails because of that, and its caller should hear the real reason. */
  const ask: typeof pool.ask = (agentId, command) =>
    pool.ask(agentId, command).catch((error: unknown) => store.flush().then(() => Promise.reject(error)));
  return { ...pool, ask };
}
export type Workers = ReturnType<typeof createWorkers>;
