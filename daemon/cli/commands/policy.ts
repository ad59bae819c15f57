import type { Command } from "commander";
import { examples, type Register } from "../cli.ts";
import { withPeriod } from "./policy/period.ts";

function withTarget(command: Command): Command {
  return command
    .option("-f, --file <file>", "judge this workspace file alone, with no daemon")
    .option("--toolsets <dir>", "the folder of its plugins (default: toolsets, beside the file)")
    .option("--live", "judge the daemon's workspace as the file would leave it");
}

export const registerPolicy: Register = (program, cli) => {
  const policy = program.command("policy").description("lint, test, try out and narrow policy");

  withTarget(policy.command("lint"))
    .description("find rules that cannot act as they were meant to")
    .option("--strict", "fail on warnings too")
    .addHelpText("after", examples("writ policy lint", "writ policy lint -f workspace.yaml --strict"))
    .action(async (options) => (await import("./policy/lint.ts")).lint(cli, options));

  withTarget(policy.command("test"))
    .description("hold a file of calls to their expected verdicts")
    .argument("<tests...>", "YAML files of tests")
    .addHelpText("after", examples("writ policy test policy.test.yaml -f workspace.yaml"))
    .action(async (paths, options) => (await import("./policy/run-tests.ts")).runTests(cli, paths, options));

  withPeriod(policy.command("what-if"))
    .description("show the access and the recorded verdicts that a file would change")
    .requiredOption("-f, --file <file>", "a workspace file")
    .option("--prune", "as for apply")
    .addHelpText("after", examples("writ policy what-if -f workspace.yaml --since 30d"))
    .action(async (options) => (await import("./policy/what-if.ts")).whatIf(cli, options));

  withPeriod(policy.command("suggest"))
    .description("print the narrowest role that covers what an agent has called")
    .argument("<agent>")
    .option("--name <name>", "the role's name (default: AGENT-suggested)")
    .addHelpText("after", examples("writ policy suggest support > role.yaml"))
    .action(async (agent, options) => (await import("./policy/suggest.ts")).suggest(cli, agent, options));
};
