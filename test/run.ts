/**
 * `npm test`: runs the files that are named, or else every `*.test.ts`, each in a process of its own.
 * One file also runs without this: `node --import tsx --test FILE`.
 */

import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, relative } from "node:path";
import { run } from "node:test";
import { spec } from "node:test/reporters";
import { build } from "esbuild";

const FILE_TIMEOUT_MS = 180_000;

/** These begin first, so that the run does not end with one of them alone. */
const LONGEST = /\/(simulation|chaos|actors)\//;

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
    return path.endsWith(".test.ts") ? [relative(".", path)] : [];
  });
}

const scratch = mkdtempSync(join(tmpdir(), "writ-"));
process.once("exit", () => rmSync(scratch, { recursive: true }));
process.env.TSX_TSCONFIG_PATH = await joinPackages(scratch);
process.env.WRIT_TEST_DAEMON = import.meta.resolve("../dist/daemon/cli/daemon.js");

// Each file's process takes these flags. It ends too soon for V8 to gain by optimising any but its hottest code.
process.execArgv.push("--interrupt-budget=3000000", "--min-semi-space-size=16");

const named = process.argv.slice(2);
const files = named.length > 0 ? named : testFilesIn(import.meta.dirname);
files.sort((left, right) => Number(LONGEST.test(right)) - Number(LONGEST.test(left)));

// Files also wait for the disk and for timers, so there are more of them at once than there are cores.
run({ files, concurrency: availableParallelism() + 2, timeout: FILE_TIMEOUT_MS })
  .on("test:fail", () => (process.exitCode = 1))
  .compose(new spec())
  .pipe(process.stdout);
