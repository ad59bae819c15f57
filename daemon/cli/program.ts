/** The `writ` command. A new group of commands is one file and one line here. */

import { Command, CommanderError, InvalidArgumentError } from "commander";
import { VERSION } from "../version.ts";
import { createCli, examples, type Host, type Register } from "./cli.ts";
import { registerApply } from "./commands/apply.ts";
import { registerBackup } from "./commands/backup.ts";
import { registerCalls } from "./commands/calls.ts";
import { registerConsole } from "./commands/console.ts";
import { registerInit } from "./commands/init.ts";
import { registerKey } from "./commands/key.ts";
import { registerLogs } from "./commands/logs.ts";
import { registerMcp } from "./commands/mcp.ts";
import { registerModel } from "./commands/model.ts";
import { registerPermissions } from "./commands/permissions.ts";
import { registerPlugin } from "./commands/plugin.ts";
import { registerPolicy } from "./commands/policy.ts";
import { registerRecords } from "./commands/records.ts";
import { registerRestore } from "./commands/restore.ts";
import { registerRun } from "./commands/run.ts";
import { registerServe } from "./commands/serve.ts";
import { registerStatus } from "./commands/status.ts";
import { registerStop } from "./commands/stop.ts";
import { registerVerify } from "./commands/verify.ts";
import { registerWaits } from "./commands/waits.ts";
import { explain } from "./explain.ts";
import { safeText } from "./safe-text.ts";

const GROUPS: Record<string, Register[]> = {
  "Set up:": [registerInit, registerServe, registerApply, registerModel, registerKey],
  "Work:": [registerRun, registerLogs, registerWaits, registerStop, registerRecords],
  "Policy:": [registerPermissions, registerCalls, registerPolicy, registerVerify],
  "Plugins:": [registerPlugin],
  "Operate:": [registerStatus, registerConsole, registerBackup, registerRestore, registerMcp],
};

/** A script's unset variable must not send a command to the default daemon or workspace. */
function notEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It is empty.");
  return text;
}

function createProgram(host: Host): Command {
  return new Command("writ")
    .description("Runs LLM agents that can do only what their roles allow.")
    .version(VERSION)
    .option("--config <file>", "the config file (default: ./writ.yaml)", notEmpty)
    .option("--data <dir>", "the daemon's data folder (default: the config's, or ./data)", notEmpty)
    .option("--url <url>", "reach the daemon over TCP, with the key in WRIT_API_KEY", notEmpty)
    .option("-w, --workspace <name>", "the workspace to act in (default: default)", notEmpty)
    .option("--json", "print JSON for programs")
    .helpCommand(false)
    .addHelpText("after", examples("writ init && writ serve", "writ chat support", "writ run --help"))
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => host.stdout.write(text),
      writeErr: (text) => host.stderr.write(safeText(text)),
      outputError: (text, write) => write(text.replace(/^error/, "writ")),
    })
    .showHelpAfterError("Add --help to see the usage.")
    .exitOverride();
}

/** Gives the exit code. */
export async function runCli(args: string[], host: Host): Promise<number> {
  const program = createProgram(host);
  const cli = createCli(host, program.opts());
  for (const [heading, registers] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const register of registers) register(program, cli);
  }
  program.helpCommand("help [command]", "show the help for a command");
  try {
    await program.parseAsync(args, { from: "user" });
    return cli.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    const message = await explain(error, cli);
    if (message === undefined) throw error;
    cli.note(`writ: ${message}`, "red");
    return 1;
  }
}
