import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";
import { Ajv } from "ajv";
import { parse } from "yaml";
import { folderWith, runWrit, startWrit } from "../../support/cli.ts";
import { WRIT_BIN } from "../../support/daemon-process.ts";

const CONFIG = new URL("../../../config/writ.yaml", import.meta.url).pathname;
const refund = (order: string, region: string) =>
  `call billing.refund {"order":"${order}","region":"${region}","amount":20}`;

async function serve(context: any, cwd: string, ...flags: string[]) {
  const running = startWrit(["serve", "--port", "0", "--workers", "1", ...flags], { cwd });
  const stop = () => (running.signal("SIGTERM"), running.done);
  context.after(stop);
  await running.printed(/Writ is ready at http:/);
  return { ...running, stop };
}

/** The log's lines are JSON. What is left is what a person is told. */
async function assertStartRefused(cwd: string, flags: string[], message: RegExp) {
  const { code, stdout, stderr } = await runWrit(["serve", ...flags], { cwd });
  const told = stderr.split("\n").filter((line) => line !== "" && !line.startsWith("{"));
  assert.deepEqual([code, stdout, told.length], [1, "", 1], stderr);
  assert.match(told[0], message);
}

async function listening(context: any) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  context.after(() => server.close());
  return { server, port: (server.address() as any).port as number };
}

test("the built command serves the quickstart, and stops on SIGTERM", async (context) => {
  const cwd = folderWith(context);
  const daemon = spawn(process.execPath, [WRIT_BIN, "serve", "--config", CONFIG, "--data", "data", "--port", "0"], {
    cwd,
  });
  context.after(() => daemon.kill("SIGKILL"));
  assert.match(await once(daemon.stdout, "data").then(String), /^Writ is ready at http:\/\/127.0.0.1:\d+ /);

  const writ = (...args: string[]) => promisify(execFile)(process.execPath, [WRIT_BIN, ...args], { cwd });
  assert.match((await writ("run", "support", refund("A1", "eu"))).stdout, /ok {"refunded":true,"order":"A1"/);
  assert.match(
    (await writ("run", "support", refund("A2", "us"))).stdout,
    /denied: input.region is "us", but .* equal "eu"/,
  );
  await assertStartRefused(cwd, ["--port", "0"], /^writ: Another daemon is using the store/);

  const unread = spawn(process.execPath, [WRIT_BIN, "logs"], { cwd });
  unread.stdout.destroy();
  assert.deepEqual(await Promise.all([text(unread.stderr), once(unread, "exit")]), ["", [0, null]]);

  daemon.kill("SIGTERM");
  assert.deepEqual(await once(daemon, "exit"), [0, null]);
});

test("the command loads no heavy library until it needs one", async () => {
  const env = { ...process.env, NODE_DEBUG: "esm" };
  const { stderr } = await promisify(execFile)(process.execPath, [WRIT_BIN, "--help"], { env, maxBuffer: 2 ** 26 });
  const packages = new Set([...stderr.matchAll(/node_modules\/([\w@-]+)\//g)].map(([, name]) => name));
  assert.deepEqual([...packages].sort(), ["commander", "eventsource-parser"]);
});

test("what stops the daemon from starting is told in one line", async (context) => {
  const cwd = folderWith(context, {
    "bad.yaml": "port: 0\nworkers: many\n",
    "roles.yaml": "roles:\n  - name: a\n    allow: [web, memory]\n",
  });
  await assertStartRefused(
    cwd,
    ["--config", "bad.yaml"],
    /^writ: bad.yaml:2: workers: must be of type integer, not string$/,
  );
  await assertStartRefused(cwd, ["--config", "gone.yaml"], /^writ: gone.yaml: there is no such file.$/);
  await assertStartRefused(cwd, ["--data", "bad.yaml"], /^writ: The data folder .* cannot be used/);
  await assertStartRefused(cwd, ["--port", "0", "--apply", "roles.yaml"], /^writ: roles.yaml:3: roles\[0\].allow\[0\]/);
  await assertStartRefused(
    cwd,
    ["--port", String((await listening(context)).port)],
    /already in use. Choose another with --port/,
  );
});

test("init writes a folder that serves, whose seed applies only once, and never overwrites", async (context) => {
  const cwd = folderWith(context, { ".gitignore": "mine\n" });
  const read = (name: string) => readFileSync(join(cwd, name), "utf8");
  assert.match((await runWrit(["init"], { cwd })).stdout, /created +writ.yaml\n.*kept +.gitignore/s);
  assert.equal(read(".gitignore"), "mine\n");
  for (const name of ["writ", "workspace"]) {
    const fits = new Ajv({ strict: false }).compile(JSON.parse(read(`${name}.schema.json`)));
    assert.ok(fits(parse(read(`${name}.yaml`))), JSON.stringify(fits.errors));
    assert.equal(fits({ roles: [{ name: "a", alow: [] }] }), false);
  }

  const first = await serve(context, cwd);
  assert.match((await runWrit(["run", "support", refund("A1", "eu")], { cwd })).stdout, /"refunded":true/);
  await runWrit(["delete", "role", "eu-refunds"], { cwd });
  await first.stop();
  await serve(context, cwd);
  assert.match((await runWrit(["permissions", "support"], { cwd })).stdout, /It may use no tools/);
});

test("--apply holds at start and on SIGHUP, a bad file then changes nothing, and SIGTERM lets a call finish", async (context) => {
  const { server, port } = await listening(context);
  const fileWith = (allow: string) =>
    `agents: [{ name: a, profileId: p }]\nprofiles: [{ name: p, models: [builtin/script], roleIds: [r] }]\nroles: [{ name: r, allow: [${allow}] }]`;
  const cwd = folderWith(context, { "w.yaml": fileWith(""), "writ.yaml": `egress: { allow: ["127.0.0.1:${port}"] }` });
  const daemon = await serve(context, cwd, "--apply", "w.yaml");
  const allowed = async () => (await runWrit(["get", "role", "r", "--json"], { cwd })).json().allow;
  assert.deepEqual(await allowed(), []);

  writeFileSync(join(cwd, "w.yaml"), fileWith("tool:builtin:web.fetch"));
  daemon.signal("SIGHUP");
  await daemon.printed(/"changed":1,/);
  writeFileSync(join(cwd, "w.yaml"), fileWith("tool:builtin:web.fetc"));
  daemon.signal("SIGHUP");
  await daemon.printed(/Nothing was applied: w.yaml:3: /);
  assert.deepEqual(await allowed(), ["tool:builtin:web.fetch"]);

  const run = startWrit(["run", "a", `call web.fetch {"url":"http://127.0.0.1:${port}/"}`], { cwd });
  const [, response] = await once(server, "request");
  await run.printed(/→ web.fetch/);
  const stopped = daemon.stop();
  await daemon.printed(/Stopping/);
  response.setHeader("content-type", "text/plain").end("Finished in time");
  assert.equal((await stopped).code, 0);
  server.close();
  await serve(context, cwd);
  assert.match((await run.done).stdout, /web.fetch: ok .*Finished in time/);
});
