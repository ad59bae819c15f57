import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { type Cli, examples, type Register } from "../cli.ts";
import { createFile } from "../create-file.ts";
import { shellWord } from "../safe-text.ts";

const CONFIG = `# yaml-language-server: $schema=writ.schema.json
# Paths are relative to this file. The daemon keeps its state in ./data, and loads plugins from ./toolsets.
port: 7420

# Applied once, to a new data folder. After an edit, run: writ apply -f workspace.yaml
# To apply it at each start and on SIGHUP, write "apply" in place of "seed".
seed: workspace.yaml
`;

const FIRST_CALL = `writ run support 'call billing.refund {"order":"A1","region":"eu","amount":20}'`;

function example(path: string): Promise<string> {
  const root = dirname(createRequire(import.meta.url).resolve("writd/package.json"));
  return readFile(join(root, "config", path), "utf8");
}

async function init(cli: Cli, folder: string): Promise<void> {
  const { SCHEMAS } = await import("../../files/editor-schemas.ts");
  const files = {
    "writ.yaml": CONFIG,
    "workspace.yaml": `# yaml-language-server: $schema=workspace.schema.json\n${await example("quickstart.yaml")}`,
    "workspace.test.yaml": (await example("quickstart.test.yaml")).replaceAll("config/quickstart", "workspace"),
    "toolsets/billing.ts": await example("toolsets/billing.ts"),
    "writ.schema.json": `${JSON.stringify(SCHEMAS.config, null, 2)}\n`,
    "workspace.schema.json": `${JSON.stringify(SCHEMAS.workspace, null, 2)}\n`,
    ".gitignore": "/data/\n",
  };
  const report: { file: string; created: boolean }[] = [];
  for (const [name, content] of Object.entries(files)) {
    report.push({ file: join(folder, name), created: await createFile(resolve(cli.cwd, folder, name), content) });
  }
  cli.show(report, () => {
    cli.table(
      [],
      report.map(({ file, created }) => [created ? "created" : "kept", file]),
    );
    const enter = folder === "." ? "" : `cd ${shellWord(folder)} && `;
    cli.print(`\nStart the daemon:\n  ${enter}writ serve\nThen, in another terminal:\n  ${enter}${FIRST_CALL}`);
  });
}

export const registerInit: Register = (program, cli) => {
  program
    .command("init")
    .summary("write a folder that is ready to serve")
    .description("Writes a config, a workspace file, a plugin and schemas for editors. It never overwrites a file.")
    .argument("[dir]", "where", ".")
    .addHelpText("after", examples("writ init && writ serve"))
    .action((folder: string) => init(cli, folder));
};
