/** Installs Writ as its users do, outside the checkout. It needs the registry, so `npm test` leaves it out. */

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import { folderWith } from "../support/cli.ts";

const CHECKOUT = join(import.meta.dirname, "../..");
const QUIETLY = ["--no-audit", "--no-fund", "--prefer-offline"];

/** `npm run` points these at the checkout. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_config_local_prefix|WRIT_)/.test(name))),
  PATH: process.env.PATH!.replaceAll(/[^:]*node_modules\/\.bin:/g, ""),
  WRIT_PORT: "0",
};

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd, env })).stdout;
}

const CONSUMER = `
import { connect, type Turn } from "writd/client";
import { defineToolset } from "writd/plugin";
import { compileAccess } from "writd/policy";

const access = compileAccess([{ name: "web", allow: ["tool:builtin:web.*"] }]);
const allowed: boolean = access.allows("tool:builtin:web.fetch", {});
const toolset = defineToolset({
  description: "Greetings",
  tools: {
    greet: {
      description: "Greet",
      input: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
      // @ts-expect-error The schema makes it a string.
      run: (input): number => input.name,
    },
  },
});
const turn: Turn = await connect({ socketPath: "data/admin.sock" }).agent("support").turns.start({ input: "Hello" });
// @ts-expect-error A turn has no such field.
turn.colour;
console.log(allowed, Object.keys(toolset.tools).join(), turn.trigger);
`;

async function runQuickstart(context: TestContext, cwd: string, writ: string): Promise<void> {
  await run(cwd, writ, "init");
  const daemon = spawn(writ, ["serve"], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(daemon, "exit");
  context.after(() => daemon.kill("SIGKILL"));
  const [line] = await Promise.race([once(createInterface(daemon.stdout), "line"), exited]);
  const [url] = /http:\S+/.exec(line) ?? assert.fail("The daemon did not start");

  const refund = (region: string) => `call billing.refund {"order":"A1","region":"${region}","amount":20}`;
  const outputOf = async (input: string) => JSON.parse(await run(cwd, writ, "run", "support", input, "--json")).output;
  assert.match(await outputOf(refund("eu")), /billing\W+refund\W+ok/);
  assert.match(await outputOf(refund("us")), /denied/);
  await run(cwd, writ, "policy", "test", "workspace.test.yaml");
  const page = await fetch(`${url}/console/`);
  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await page.text()) ?? assert.fail("The console has no script");
  assert.equal((await fetch(new URL(script, page.url))).status, 200);
  await importLibraries(cwd);
  await run(cwd, writ, "backup", "saved");
  daemon.kill();
  assert.deepEqual(await exited, [0, null]);
  await run(cwd, writ, "restore", "saved", "--data", "restored");
}

async function importLibraries(cwd: string): Promise<void> {
  writeFileSync(join(cwd, "consumer.mts"), CONSUMER);
  const types = ["--typeRoots", join(CHECKOUT, "node_modules/@types"), "--types", "node", "--skipLibCheck"];
  await run(cwd, join(CHECKOUT, "node_modules/.bin/tsc"), "--strict", "--module", "nodenext", ...types, "consumer.mts");
  assert.equal(await run(cwd, process.execPath, "consumer.mjs"), "true greet api\n");
}

test("the packed tarball installs as a command, serves the quickstart and gives the libraries", async (context) => {
  const folder = folderWith(context);
  const tarball = (await run(CHECKOUT, "npm", "pack", "--pack-destination", folder)).trim().split("\n").at(-1)!;
  await run(folder, "npm", "install", "--global", "--prefix", folder, ...QUIETLY, `./${tarball}`);
  assert.ok(existsSync(join(folder, "lib/node_modules/writd/config/writ.service")));
  // From here, an import finds the package where npm has just put it.
  mkdirSync(join(folder, "lib/site"));
  await runQuickstart(context, join(folder, "lib/site"), join(folder, "bin/writ"));
});

test("a git URL installs into a project, which serves the quickstart and imports the libraries", async (context) => {
  const [repository, project] = [folderWith(context), folderWith(context, { "package.json": "{}" })];
  // A repository of its own takes in the changes that have not been committed.
  const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: CHECKOUT,
  });
  for (const file of String(files).split("\0").filter(Boolean)) {
    if (existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(repository, file));
  }
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Writ"]])
    await run(repository, "git", ...args);
  await run(project, "npm", "install", ...QUIETLY, `git+file://${repository}`);
  await runQuickstart(context, project, join(project, "node_modules/.bin/writ"));
});
