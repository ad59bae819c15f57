/** Wires together what every feature stands on: the store, the control plane, the gateways and the agent pool. */

import { mkdir } from "node:fs/promises";
import type { Logger } from "pino";
import { MAX_DOCUMENT_BYTES } from "../plugins/acceptable.ts";
import { watchPlugins } from "../plugins/loader/folder.ts";
import { createSandbox } from "../plugins/sandbox/sandbox.ts";
import { daemonIn } from "./caller.ts";
import { createAdmission } from "./control/admission.ts";
import { createControl } from "./control/control.ts";
import { syncPlugins } from "./control/dropped-plugins.ts";
import type { Facilities } from "./control/kind.ts";
import { connections } from "./control/kinds/connections.ts";
import { DEFAULT_WORKSPACE, ROOT, workspaces } from "./control/kinds/workspaces.ts";
import { save } from "./control/save.ts";
import { messageOf } from "./errors.ts";
import { keysFolder, storeFolder } from "./folders.ts";
import type { Builtin } from "./gateways/action/builtin.ts";
import { hostOf, openLink } from "./gateways/action/links.ts";
import { createToolsetRuntime } from "./gateways/action/toolset-runtime.ts";
import { createCredentials } from "./gateways/credentials.ts";
import { createEgress } from "./gateways/egress/egress.ts";
import { openKeyring } from "./keyring.ts";
import { openBlobs } from "./services/artifacts/blobs.ts";
import type { Settings } from "./settings.ts";
import { StartError } from "./start-error.ts";
import { createConfigs } from "./store/configs.ts";
import { groupCommit } from "./store/group-commit.ts";
import { openLevelDisk } from "./store/level-disk.ts";

/** Registers something to do when the daemon stops. They run last first. */
export type OnClose = (close: () => unknown) => void;

async function openStore(settings: Settings, onClose: OnClose) {
  const folder = storeFolder(settings.data);
  await mkdir(folder, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new StartError(`The data folder ${settings.data} cannot be used: ${messageOf(error)}`);
  });
  const disk = await openLevelDisk(folder);
  const store = groupCommit(disk);
  onClose(() => store.close());
  return { store, dump: disk.dump, keyring: await openKeyring(keysFolder(settings), store) };
}

export async function openCore(settings: Settings, log: Logger, onClose: OnClose) {
  const { limits } = settings;
  const { store, dump, keyring } = await openStore(settings, onClose);
  const egress = createEgress(settings.egress);
  const pluginLimits = {
    cpuMs: limits.pluginCpuMs,
    wallMs: limits.toolSeconds * 1000,
    memoryBytes: limits.pluginMemoryBytes,
  };
  const sandbox = createSandbox({ threads: settings.workers, limits: pluginLimits });
  onClose(() => Promise.all([egress.close(), sandbox.close()]));

  const onChange = (name: string) =>
    void syncPlugins(control, plugins, [name], log).catch((err: unknown) =>
      log.error({ err }, "Plugins could not be registered"),
    );
  const plugins = await watchPlugins({ folder: settings.toolsets, sandbox, onChange });
  onClose(() => plugins.close());

  /** The services fill this in, since their tools need the control plane as much as it needs their descriptions. */
  const builtins = new Map<string, Builtin>();
  const listingErrors = new Map<string, string>();
  const facilities: Facilities = {
    vault: keyring.vault,
    builtins,
    plugins,
    listingErrors,
    checkExpression: (expression) => sandbox.checkExpression(expression),
    async documentLink(workspaceId, { url, connection: name, trusted }) {
      const connection = url && name ? await control.records(workspaceId).named(connections, name) : undefined;
      const route = { trustedHosts: trusted ? hostOf(url) : [], maxBodyBytes: MAX_DOCUMENT_BYTES, stallMs: 30_000 };
      return openLink({ workspaceId, toolset: "", connection, ...route }, credentials, log);
    },
  };
  const control = createControl(store, facilities);
  const credentials = createCredentials({ control, store, vault: keyring.vault, egress });
  const runtime = createToolsetRuntime({ control, credentials, limits, log, listingErrors });
  onClose(() => runtime.close());

  return {
    settings,
    limits,
    log,
    store,
    dump,
    blobs: await openBlobs(settings.data, store),
    keyring,
    egress,
    plugins,
    builtins,
    control,
    credentials,
    runtime,
    configs: createConfigs(store),
    admission: createAdmission(store, control, keyring),
    evaluate: (expression: string, data: unknown) => sandbox.evaluate(expression, data),
  };
}
export type Core = Awaited<ReturnType<typeof openCore>>;

/** Makes the default workspace in a new store, and registers the plugins. Gives that workspace's id. */
export async function prepareWorkspaces({ control, plugins, runtime, log }: Core): Promise<string> {
  const { id } = await control.transact(daemonIn(ROOT), async (transaction) => {
    const existing = await transaction.records.named(workspaces, DEFAULT_WORKSPACE);
    return existing ?? (await save(transaction, workspaces, { body: { name: DEFAULT_WORKSPACE } })).record;
  });
  await syncPlugins(control, plugins, plugins.names(), log);
  for (const workspace of await control.records(ROOT).all(workspaces)) await runtime.listMissing(workspace.id);
  return id;
}
