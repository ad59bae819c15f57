/** Keeps the default workspace's toolsets in step with the toolsets folder. */

import type { Logger } from "pino";
import type { PluginFolder } from "../../plugins/loader/folder.ts";
import { daemonIn } from "../caller.ts";
import { messageOf } from "../errors.ts";
import type { Control } from "./control.ts";
import { toolsets } from "./kinds/toolsets.ts";
import { DEFAULT_WORKSPACE, ROOT, workspaces } from "./kinds/workspaces.ts";
import { save } from "./save.ts";
import { toolsetHandle } from "./toolset-handle.ts";

/** Marks the records that stand for a dropped file and nothing more. */
const FOLDER = "toolsets-folder";

export async function syncPlugins(
  control: Control,
  plugins: PluginFolder,
  changed: string[],
  log: Logger,
): Promise<void> {
  const all = await control.records(ROOT).all(workspaces);
  for (const { id } of all) control.outdate(id);
  const caller = daemonIn(all.find(({ name }) => name === DEFAULT_WORKSPACE)?.id ?? "");

  for (const name of changed) {
    const { problem, plugin } = plugins.get(name) ?? {};
    if (problem)
      log.error({ plugin: name, file: problem.file, line: problem.line }, `A plugin did not load: ${problem.message}`);
    else log.info({ plugin: name, version: plugin?.version }, plugin ? "A plugin was loaded" : "A plugin was removed");
    if (!plugin && !problem) continue;
    await control
      .transact(caller, async (transaction) => {
        if (await transaction.records.named(toolsets, name)) return;
        await save(transaction, toolsets, { body: { name, kind: "plugin" }, managedBy: FOLDER });
      })
      .catch((error: unknown) => log.error({ plugin: name }, `A plugin could not be registered: ${messageOf(error)}`));
  }

  // A record that someone has edited, or that a rule names, stays and reports that its plugin is missing.
  await control.transact(caller, async (transaction) => {
    for (const toolset of await transaction.records.all(toolsets)) {
      const untouched = toolset.managedBy === FOLDER && toolset.version === 1;
      if (!untouched || plugins.get(toolset.name)) continue;
      const [user] = await transaction.records.usersOf(toolsetHandle(toolset.name), 1);
      if (!user) await transaction.remove(toolsets, toolset);
    }
  });
}
