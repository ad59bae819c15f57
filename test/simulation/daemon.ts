/** One life of a daemon: its real services and routes, with the disk, the threads and the world replaced. */

import assert from "node:assert/strict";
import type { Route } from "../../daemon/api/route.ts";
import { operatorOf } from "../../daemon/caller.ts";
import { createAdmission } from "../../daemon/control/admission.ts";
import { createControl } from "../../daemon/control/control.ts";
import { controlFeature } from "../../daemon/control/feature.ts";
import { checkWith } from "../../daemon/ed25519.ts";

import type { Feature } from "../../daemon/feature.ts";
import { artifactsFeature } from "../../daemon/services/artifacts/feature.ts";
import { callsFeature } from "../../daemon/services/calls/feature.ts";
import { delegationFeature } from "../../daemon/services/delegation/feature.ts";
import { feedsFeature } from "../../daemon/services/feeds/feature.ts";
import { imagesFeature } from "../../daemon/services/images/feature.ts";
import { memoryFeature } from "../../daemon/services/memory/feature.ts";
import { schedulesFeature } from "../../daemon/services/schedules/feature.ts";
import { createServices, type Services } from "../../daemon/services/services.ts";
import { sitesFeature } from "../../daemon/services/sites/feature.ts";
import { threadsFeature } from "../../daemon/services/threads/feature.ts";
import { turnsFeature } from "../../daemon/services/turns/feature.ts";
import { waitsFeature } from "../../daemon/services/waits/feature.ts";
import { webFeature } from "../../daemon/services/web/feature.ts";
import { Settings } from "../../daemon/settings.ts";
import { startDueIndex } from "../../daemon/store/due.ts";
import { type Disk, groupCommit } from "../../daemon/store/group-commit.ts";
import { keys } from "../../daemon/store/keys.ts";
import type { Reader } from "../../daemon/store/store.ts";
import { validate } from "../../daemon/validation.ts";
import { readConfig } from "../../policy/frozen-config.ts";
import { keySetNamed } from "../support/receipts.ts";
import type { Random, Timeline } from "./timeline.ts";
import { simulatedPool } from "./worker.ts";
import { BANK_TOOLS, type World } from "./world.ts";

const NO_PORT = { open: async () => "https://sites.test", close: async () => {} };

const FEATURES = [
  controlFeature,
  threadsFeature,
  turnsFeature,
  waitsFeature,
  memoryFeature,
  artifactsFeature,
  schedulesFeature,
  feedsFeature,
  webFeature,
  (services: Services) => sitesFeature(services, NO_PORT),
  imagesFeature,
  delegationFeature,
  callsFeature,
];

const keySet = keySetNamed("simulated");
export const checkSignature = checkWith(keySet);

const defaults: any = { workers: 1, limits: { approvalSeconds: 3 } };
validate(Settings, defaults);

/** Compiling a configuration would take most of a short life, so all lives share the result. */
const compiled = new Map<string, ReturnType<typeof readConfig>>();

const configsOver = (reader: Reader) => ({
  async find(workspaceId: string, sha256: string) {
    const text = await reader.get(keys.configs(workspaceId) + sha256);
    if (text !== undefined && !compiled.has(sha256)) compiled.set(sha256, readConfig(text, sha256));
    return text === undefined ? undefined : compiled.get(sha256);
  },
});

/** Only an artifact's records are simulated. Its bytes are files, which the chaos run covers. */
const BLOBS = {
  adding: (work: any) => work(async () => ({ sha256: "0".repeat(64), bytes: 1 })),
  free: async () => {},
};

export interface Surroundings {
  timeline: Timeline;
  random: Random;
  world: World;
  disk: Disk;
  limits?: object;
  /** Hears of each atomic change as it is staged. */
  onStage?: () => void;
}

/** A fault that the daemon would only log ends the simulation. */
const onFault = (error: unknown) => void Promise.reject(error);

function openCore({ timeline, random, world, disk, ...rest }: Surroundings) {
  const limits = { ...defaults.limits, ...rest.limits };
  const real = groupCommit(disk);
  const stage: typeof real.stage = (writes) => {
    real.stage(writes);
    // On a busy daemon someone else is always flushing, so a batch may end after any change.
    if (random.chance(0.3)) real.hurry();
    rest.onStage?.();
  };
  const store = { ...real, stage };
  const keyring: any = { keySet: () => keySet };
  const builtins = new Map();
  const plugins = new Map([["bank", { plugin: { tools: BANK_TOOLS } }]]);
  const control = createControl(store, {
    builtins,
    plugins,
    listingErrors: new Map(),
    checkExpression: async () => undefined,
  } as any);
  const link = { redactor: { value: (value: unknown) => value } };
  const ignore = () => {};
  const error = ({ err }: any) => err === "killed" || onFault(err);
  return {
    settings: { ...defaults, limits },
    limits,
    log: { error, warn: ignore, info: ignore, debug: ignore },
    store,
    blobs: BLOBS,
    keyring,
    builtins,
    control,
    runtime: { ready: async () => ({ instance: world.bank, link }) },
    credentials: { send: (_workspaceId: string, _connection: unknown, request: any) => world.paint(request) },
    configs: configsOver(store),
    admission: createAdmission(store, control, keyring),
    evaluate: world.evaluate,
    openPool: (options: any) => simulatedPool(options, { timeline, random, model: world.model, configsOver }),
  };
}

/** Calls a route's handler, so that what is acknowledged here is what the API would acknowledge. */
function callerOf(routes: Route[]) {
  return (workspaceId: string, line: string, params: Record<string, string>, body: object = {}, headers = {}) => {
    const route = routes.find(({ method, path }) => `${method} ${path}` === line);
    assert.ok(route, `There is no route ${line}`);
    const reply = { code: () => reply, header: () => reply, raw: { once: () => {} } };
    const call = { param: (name: string) => params[name], query: { wait: true }, request: { headers }, body, reply };
    return route.handle({ ...call, caller: operatorOf(workspaceId) } as any) as Promise<any>;
  };
}

export async function boot(surroundings: Surroundings) {
  const services = await createServices(openCore(surroundings) as any);
  const features: Feature[] = await Promise.all(FEATURES.map(async (open) => open(services)));
  for (const tool of features.flatMap(({ tools = [] }) => tools)) services.builtins.set(tool.id, tool);
  services.erasers.push(...features.flatMap(({ eraser }) => eraser ?? []));
  services.workers.start();
  const handlers = Object.fromEntries(features.flatMap(({ due = {} }) => Object.entries(due)));
  const due = startDueIndex(services.store, handlers, onFault);
  for (const feature of features) await feature.start?.();
  return {
    services,
    call: callerOf(features.flatMap(({ routes = [] }) => routes)),
    killWorker: (services.workers as unknown as ReturnType<typeof simulatedPool>).kill,
    /** What SIGTERM does. */
    async drain() {
      due.stop();
      await services.workers.askAll((worker) => worker.call("drain"));
      await services.store.flush();
    },
  };
}
export type SimulatedDaemon = Awaited<ReturnType<typeof boot>>;
