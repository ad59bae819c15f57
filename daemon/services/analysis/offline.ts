/**
 * The daemon's own control plane, tools and sandbox over an empty store, for judging a file where no daemon runs.
 * Nothing listens, no turn runs, and the store is removed afterwards.
 */

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { type Caller, operatorOf } from "../../caller.ts";
import { openCore, prepareWorkspaces } from "../../core.ts";
import { FEATURES } from "../../features.ts";
import { Settings } from "../../settings.ts";
import { validate } from "../../validation.ts";
import { createServices, type Services } from "../services.ts";

export async function withEmptyWorkspace<Result>(
  toolsets: string,
  work: (services: Services, caller: Caller) => Promise<Result>,
): Promise<Result> {
  const data = await mkdtemp(join(tmpdir(), "writ-"));
  const closers: (() => unknown)[] = [() => rm(data, { recursive: true, force: true })];
  try {
    const settings = { data, toolsets, workers: 1 } as Settings;
    validate(Settings, settings);
    const core = await openCore(settings, pino({ enabled: false }), (close) => closers.push(close));
    const services = await createServices(core);
    for (const open of FEATURES) {
      const feature = await open(services);
      closers.push(() => feature.stop?.());
      for (const tool of feature.tools ?? []) services.builtins.set(tool.id, tool);
    }
    return await work(services, operatorOf(await prepareWorkspaces(services)));
  } finally {
    for (const close of closers.reverse()) await close();
  }
}
