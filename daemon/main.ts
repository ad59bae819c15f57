/** Wires the features onto the core, and starts and stops the daemon. */

import type { Server } from "node:http";
import type { Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { buildApp } from "./api/app.ts";
import { checkSocketPath, closeServer, listen, listenAsAdmin, urlOf } from "./api/listeners.ts";
import { systemRoutes } from "./api/system-routes.ts";
import { operatorOf } from "./caller.ts";
import { type ApplyReport, applyFile, WorkspaceFile } from "./control/apply.ts";
import { type OnClose, openCore, prepareWorkspaces } from "./core.ts";
import { WritError } from "./errors.ts";
import type { Feature } from "./feature.ts";
import { FEATURES } from "./features.ts";
import { createServices, type Services } from "./services/services.ts";
import type { Settings } from "./settings.ts";
import { startDueIndex } from "./store/due.ts";
import { commit } from "./store/store.ts";
import { validate } from "./validation.ts";

/** Written once a daemon has served from the data folder, so that a first start which fails is still a first start. */
const SERVED_KEY = "served";

export interface Daemon {
  url: string;
  socketPath: string;
  /** Applies a workspace file to the default workspace, as the operator. */
  apply(file: unknown): Promise<ApplyReport>;
  /** Admits nothing more, lets running tool calls finish, and leaves the rest to resume. */
  close(): Promise<void>;
}

export interface StartOptions {
  log: Logger;
  /** Runs before any turn is resumed or any request taken. */
  prepare?(daemon: { isNew: boolean; apply: Daemon["apply"] }): Promise<void>;
}

async function openFeatures(services: Services): Promise<Feature[]> {
  const features = await Promise.all(FEATURES.map(async (open) => open(services)));
  for (const { tools = [], eraser } of features) {
    for (const tool of tools) services.builtins.set(tool.id, tool);
    if (eraser) services.erasers.push(eraser);
  }
  return features;
}

async function start(
  settings: Settings,
  { log, prepare }: StartOptions,
  onClose: OnClose,
): Promise<Omit<Daemon, "close">> {
  const socketPath = join(settings.data, "admin.sock");
  checkSocketPath(socketPath);
  const services = await createServices(await openCore(settings, log, onClose));
  const { store, control, workers, turns, follower } = services;
  onClose(() => workers.stop());
  const features = await openFeatures(services);
  onClose(() => Promise.all(features.map((feature) => feature.stop?.())));

  const operator = operatorOf(await prepareWorkspaces(services));
  async function apply(file: unknown): Promise<ApplyReport> {
    validate(WorkspaceFile, file);
    return applyFile(control, operator, file as WorkspaceFile);
  }
  const isNew = (await store.get(SERVED_KEY)) === undefined;
  await services.runtime.whileStarting(() => prepare?.({ isNew, apply }));

  let trouble: WritError | undefined;
  const checkHealth = () => {
    if (trouble) throw trouble;
  };
  const adminSockets = new WeakSet<Socket>();
  const routes = [...systemRoutes({ ...services, checkHealth }), ...features.flatMap(({ routes = [] }) => routes)];
  const app = await buildApp(routes, {
    ...services,
    isAdminSocket: (socket) => adminSockets.has(socket),
  });
  const servers: Server[] = [];
  onClose(() => Promise.all(servers.map(closeServer)));
  const tcp = await listen(app.routing, { host: settings.host, port: settings.port }, "--port or --host");
  servers.push(tcp, await listenAsAdmin(app.routing, socketPath, adminSockets));
  await commit(store, [[SERVED_KEY, ""]]);

  workers.start();
  const handlers = Object.fromEntries(features.flatMap(({ due = {} }) => Object.entries(due)));
  const due = startDueIndex(store, handlers, (err) => log.error({ err }, "Something that was due met a fault"));
  async function halt(reason: WritError, drain: boolean): Promise<void> {
    trouble ??= reason;
    turns.refuseAll(reason);
    due.stop();
    const deadline = sleep(settings.limits.drainSeconds * 1000, undefined, { ref: false });
    if (drain) await Promise.race([workers.askAll((worker) => worker.call("drain")), deadline]);
    await workers.stop();
    follower.release();
  }
  onClose(() => halt(new WritError("unavailable", "The daemon is stopping."), true));
  void store.failure.then((reason) => {
    log.fatal(reason.message);
    return halt(reason, false);
  });
  for (const feature of features) await feature.start?.({ url: urlOf(tcp) });
  return { url: urlOf(tcp), socketPath, apply };
}

/** Throws `StartError` for whatever the operator can mend, having let go of all that it had opened. */
export async function startDaemon(settings: Settings, options: StartOptions): Promise<Daemon> {
  const closers: (() => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const closeAll = async () => {
    for (const close of closers.reverse()) await close();
  };
  const close = () => (closing ??= closeAll());
  try {
    return { ...(await start(settings, options, (closer) => closers.push(closer))), close };
  } catch (error) {
    await close();
    throw error;
  }
}
