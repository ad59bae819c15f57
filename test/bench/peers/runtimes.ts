/** Starts each peer on loopback, with its data in a new folder. */

import assert from "node:assert/strict";
import { execFileSync, type SpawnOptions, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { jsonPoster } from "../workload/json-poster.ts";
import { PROMPT, type RunTurn } from "../workload/workload.ts";

interface Stage {
  folder: string;
  run(program: string, args: string[], options?: SpawnOptions): void;
  /** Runs a file of this folder, and gives the origin at which it will listen. */
  service(file: string, env?: object): Promise<string>;
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

async function eventually(attempt: () => unknown, tries = 300): Promise<void> {
  try {
    await attempt();
  } catch (error) {
    if (tries === 0) throw error;
    await sleep(200);
    await eventually(attempt, tries - 1);
  }
}

async function restate({ folder, run, service }: Stage): Promise<string> {
  const [fabric, admin, ingress] = [await freePort(), await freePort(), await freePort()];
  const config = join(folder, "restate.toml");
  writeFileSync(
    config,
    `base-dir = "${folder}/data"
    default-num-partitions = 1
    disable-telemetry = true
    log-filter = "error"
    listen-mode = "tcp"
    bind-ip = "127.0.0.1"
    advertised-host = "127.0.0.1"
    bind-port = ${fabric}
    admin.bind-port = ${admin}
    ingress.bind-port = ${ingress}`,
  );
  const binary = `./node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`;
  run(new URL(binary, import.meta.url).pathname, ["--no-logo", "--config-file", config]);
  const uri = await service("restate-service.ts", { RESTATE_LOGGING: "ERROR" });
  const post = jsonPoster(`http://127.0.0.1:${admin}`);
  await eventually(async () => assert.ok((await post("/deployments", { uri })).status < 300));
  return `http://127.0.0.1:${ingress}`;
}

/** Needs PostgreSQL's `initdb`, `postgres` and `pg_isready` on the PATH. */
async function dbos({ folder, run, service }: Stage): Promise<string> {
  const port = String(await freePort());
  const data = join(folder, "data");
  // PostgreSQL refuses to run as root.
  const user = { cwd: folder, ...(process.getuid!() === 0 && { uid: 65534, gid: 65534 }) };
  chmodSync(folder, 0o777);
  execFileSync("initdb", ["--pgdata", data, "--username", "bench", "--auth", "trust"], user);
  run("postgres", ["-D", data, "-h", "127.0.0.1", "-p", port, "-k", folder, "-c", "log_min_messages=panic"], user);
  await eventually(() => execFileSync("pg_isready", ["-h", "127.0.0.1", "-p", port]));
  return service("dbos-service.ts", { DATABASE_URL: `postgres://bench@127.0.0.1:${port}/dbos` });
}

const langgraph = ({ folder, service }: Stage) =>
  service("langgraph-service.ts", { DATABASE_FILE: join(folder, "checkpoints.db") });

export const RUNTIMES = {
  "Restate, one partition": restate,
  "DBOS on PostgreSQL": dbos,
  "LangGraph on SQLite, with fsync": langgraph,
};

export async function withRuntime<Result>(
  start: (stage: Stage) => Promise<string>,
  modelUrl: string,
  work: (runTurn: RunTurn, folder: string) => Promise<Result>,
): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), "peer-"));
  const stops: (() => Promise<unknown>)[] = [];
  function run(program: string, args: string[], options: SpawnOptions = {}) {
    const child = spawn(program, args, { stdio: ["ignore", "ignore", "inherit"], ...options });
    const exited = once(child, "exit");
    stops.unshift(() => {
      child.kill("SIGINT");
      return exited;
    });
  }
  async function service(file: string, env = {}) {
    const PORT = String(await freePort());
    const path = new URL(file, import.meta.url).pathname;
    run(process.execPath, [...process.execArgv, path], { env: { ...process.env, ...env, PORT, MODEL_URL: modelUrl } });
    return `http://127.0.0.1:${PORT}`;
  }
  try {
    const post = jsonPoster(await start({ folder, run, service }));
    const runTurn: RunTurn = async (threadId = randomUUID()) => {
      assert.equal((await post(`/Thread/${threadId}/turn`, PROMPT)).body, "Done.");
      return threadId;
    };
    await eventually(() => runTurn());
    return await work(runTurn, folder);
  } finally {
    for (const stop of stops) await stop();
    rmSync(folder, { recursive: true, force: true });
  }
}
