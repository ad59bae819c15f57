import { InvalidArgumentError } from "commander";
import type { ApplyReport } from "../../control/apply.ts";
import { escapeVariables } from "../../files/variables.ts";
import { type Cli, examples, type Register } from "../cli.ts";
import { oneLine } from "../safe-text.ts";
import { accessLines } from "./policy/access-lines.ts";

interface ApplyOptions {
  file: string;
  dryRun?: boolean;
  prune?: boolean;
}

const ACTIONS = {
  create: { mark: "+", done: "created", style: "green" },
  update: { mark: "~", done: "updated", style: "yellow" },
  delete: { mark: "-", done: "deleted", style: "red" },
} as const;

function showChanges(cli: Cli, { changes, access }: ApplyReport, dryRun: boolean | undefined): void {
  for (const { action, kind, name } of changes) {
    if (action !== "unchanged") cli.print(`${ACTIONS[action].mark} ${kind}/${oneLine(name)}`, ACTIONS[action].style);
  }
  const count = (wanted: string) => changes.filter(({ action }) => action === wanted).length;
  const tally = Object.entries(ACTIONS).flatMap(([action, { done }]) =>
    count(action) === 0 ? [] : [`${count(action)} ${dryRun ? `to ${action}` : done}`],
  );
  const summary = `${tally.join(", ") || "No changes"}; ${count("unchanged")} unchanged.`;
  cli.print(dryRun ? `${summary} This was a dry run.` : summary);
  if (access) cli.print(`\n${accessLines(access).join("\n")}`);
}

async function apply(cli: Cli, { file, dryRun, prune }: ApplyOptions): Promise<void> {
  const [source, client, { usingWorkspaceFile }] = await Promise.all([
    cli.readSource(file),
    cli.connect(),
    import("../../files/workspace-file.ts"),
  ]);
  const report = await cli.progress(`Applying ${source.name}`, () =>
    usingWorkspaceFile(source, cli.env, (body) => client.apply(body, { dryRun, prune })),
  );
  cli.show(report, () => {
    for (const { path, message } of report.warnings) {
      cli.note(oneLine(`${source.placeOf(path)}: warning: ${path}: ${message}`), "yellow");
    }
    showChanges(cli, report, dryRun);
  });
}

async function exportFile(cli: Cli): Promise<void> {
  const file = escapeVariables(await (await cli.connect()).export());
  if (cli.options.json) return cli.printJson(file);
  const { toYaml } = await import("../to-yaml.ts");
  cli.write(`# Secrets are left out, and applying this file keeps the stored ones.\n${toYaml(file)}`);
}

/** Taking the last of several files would, with --prune, delete what the others hold. */
function onlyOne(file: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError("Give one file. It may hold several documents.");
  return file;
}

export const registerApply: Register = (program, cli) => {
  program
    .command("apply")
    .description("make the workspace match a file, whole or not at all")
    .requiredOption("-f, --file <file>", "YAML or JSON; - reads it from stdin", onlyOne)
    .option("--dry-run", "show what would change, and what agents would gain and lose")
    .option("--prune", "delete what a file with the same managedBy made, and this one lacks")
    .addHelpText("after", examples("writ apply -f workspace.yaml --dry-run", "writ apply -f workspace.yaml --prune"))
    .action((options: ApplyOptions) => apply(cli, options));

  program
    .command("export")
    .description("print the workspace as a file for apply, with no secrets")
    .addHelpText("after", examples("writ export > workspace.yaml"))
    .action(() => exportFile(cli));
};
