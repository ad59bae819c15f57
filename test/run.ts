/**
 * `npm test`: runs the files that are named, or else every `*.test.ts`, in a few processes.
 * One file also runs without this: `node --import tsx --test FILE`.
 */

import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, relative } from "node:path";
import { run } from "node:test";
import { spec } from "node:test/reporters";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

/** Only for a test that hangs. */
const PROCESS_TIMEOUT_MS = 420_000;

/**
 * Loading the code costs more than most files' tests do, so files share processes: each joins the first group that its
 * path matches. They begin in this order, the slowest first, so that the run does not end with one of them alone.
 */
const GROUPS = [
  /simulation\//,
  /chaos\//,
  /actors\/turns/,
  /actors\//,
  /services\/(mcp|schedules|retention|backup)\//,
  // These three change the clock or the environment, for every daemon in their process.
  /console\//,
  /telemetry\//,
  /gateways\/(model|egress)\/|fuzz\/|policy\//,
  /services\//,
  /cli\/|docs\//,
  /daemon\/|fixtures\//,
  /plugins\/mcp\//,
  /./,
];

/** Packages of hundreds of modules. Through tsx, loading them takes longer than most files' tests do. */
const JOINED = ["typebox", "typebox/value"];

/** Gives a tsconfig.json under which tsx loads each of those packages as one module. */
async function joinPackages(folder: string): Promise<string> {
  await build({
    entryPoints: JOINED.map((name) => ({ in: name, out: name })),
    outdir: folder,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
  });
  const paths = Object.fromEntries(JOINED.map((name) => [name, [`./${name}.mjs`]]));
  const config = { extends: join(import.meta.dirname, "../tsconfig.json"), compilerOptions: { paths } };
  const path = join(folder, "tsconfig.json");
  writeFileSync(path, JSON.stringify(config));
  return path;
}

function testFilesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : testFilesIn(path);
    return path.endsWith(".test.ts") ? [path] : [];
  });
}

/** Writes, for each group that has any of these files, a module that imports them. */
function writeGroups(files: string[], folder: string): string[] {
  const groupOf = (file: string) => GROUPS.find((group) => group.test(relative(import.meta.dirname, file)));
  return GROUPS.flatMap((group, index) => {
    const members = files.filter((file) => groupOf(file) === group);
    const path = join(folder, `group-${index}.mjs`);
    writeFileSync(path, members.map((file) => `import ${JSON.stringify(pathToFileURL(file))};\n`).join(""));
    return members.length > 0 ? [path] : [];
  });
}

const scratch = mkdtempSync(join(tmpdir(), "writ-"));
process.once("exit", () => rmSync(scratch, { recursive: true }));
process.env.TSX_TSCONFIG_PATH = await joinPackages(scratch);
process.env.WRIT_TEST_BUILD = import.meta.resolve("../dist/daemon/cli");

// Each process takes these flags. It ends too soon to gain by optimising any but its hottest code, which only Node 20 can be told.
process.execArgv.push("--min-semi-space-size=16");
if (process.version.startsWith("v20.")) process.execArgv.push("--interrupt-budget=3000000");

const named = process.argv.slice(2);
const files = writeGroups(named.length > 0 ? named : testFilesIn(import.meta.dirname), scratch);

// Tests also wait for the disk and for timers, so there are more processes at once than there are cores.
run({ files, concurrency: availableParallelism() + 2, timeout: PROCESS_TIMEOUT_MS })
  .on("test:fail", () => (process.exitCode = 1))
  .compose(new spec())
  .pipe(process.stdout);
