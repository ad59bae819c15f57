import { join, relative } from "node:path";
import { pluginTemplate } from "../../../plugins/authoring/template.ts";
import { NAMESPACE_PATTERN } from "../../../policy/selector.ts";
import { BUILTIN_NAMESPACES } from "../../../policy/tool-names.ts";
import { type Cli, examples, type Register } from "../cli.ts";
import { createFile } from "../create-file.ts";
import { folderSetting } from "../endpoint.ts";
import { Failure } from "../failure.ts";
import { pluginAt } from "../plugin-at.ts";
import type { TrialOptions } from "../plugin-trial.ts";
import { shellWord } from "../safe-text.ts";

async function create(cli: Cli, name: string, toolsets: string | undefined): Promise<void> {
  if (!new RegExp(NAMESPACE_PATTERN).test(name)) {
    throw new Failure("A plugin's name has up to 64 lower-case letters, digits, _ and -, and starts with a letter.");
  }
  if (BUILTIN_NAMESPACES.includes(name)) throw new Failure(`${name} is a built-in namespace. Pick another name.`);
  const base = join(await folderSetting(cli, "toolsets", toolsets), name);
  const rival = pluginAt(base);
  const file = relative(cli.cwd, rival ?? `${base}.ts`);
  if (rival || !(await createFile(`${base}.ts`, pluginTemplate(name)))) throw new Failure(`${file} already exists.`);
  cli.show({ file }, () =>
    cli.print(`Wrote ${file}. Try it:\n  writ plugin run ${shellWord(file)} greet '{"name":"world"}'`),
  );
}

export const registerPlugin: Register = (program, cli) => {
  const plugin = program.command("plugin").description("write and try out plugins, with no daemon");

  plugin
    .command("new")
    .description("write a starting point into the toolsets folder")
    .argument("<name>", "the toolset's name")
    .option("--toolsets <dir>", "the folder (default: the config's, or ./toolsets)")
    .addHelpText("after", examples("writ plugin new crm"))
    .action((name: string, { toolsets }: { toolsets?: string }) => create(cli, name, toolsets));

  plugin
    .command("check")
    .description("load plugins in the sandbox, and report their tools or their problems")
    .argument("<plugin...>", "a file, a folder, or a name in the toolsets folder")
    .addHelpText("after", examples("writ plugin check toolsets/crm.ts", "writ plugin check toolsets/*"))
    .action(async (paths: string[]) => (await import("../plugin-trial.ts")).checkPlugins(cli, paths));

  plugin
    .command("run")
    .summary("call one of a plugin's tools")
    .description("Calls a tool in the sandbox, under no role. Its requests to the hosts that it declares are real.")
    .argument("<plugin>", "a file, a folder, or a name in the toolsets folder")
    .argument("<tool>")
    .argument("[json]", "the input; - reads it from stdin", "{}")
    .option("--token-env <variable>", "the variable that holds a bearer token, to stand in for its connection")
    .option("--context <json>", "fields of ctx to set: agent, identity, thread or config")
    .addHelpText("after", examples(`writ plugin run toolsets/crm.ts greet '{"name":"world"}'`))
    .action(async (path: string, tool: string, json: string, options: TrialOptions) =>
      (await import("../plugin-trial.ts")).runPlugin(cli, { path, tool, json }, options),
    );
};
