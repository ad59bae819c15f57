/** A real `writ serve` in a process of its own, from the build. */

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Agent } from "undici";
import { httpClient, workspaceClient } from "./daemon.ts";

export const WRIT_BIN = new URL("../../dist/daemon/cli/writ.js", import.meta.url).pathname;

interface Options {
  /** Keys of writ.yaml. The data and toolsets folders are temporary, and the port is any free one. */
  settings?: object;
  /** The sources of plugins, by file name. */
  plugins?: Record<string, string>;
  /** Changes the command line, which begins with Node's path. */
  command?: (command: string[]) => string[];
}

/** Nothing runs until `start`, which may be called again after `stop`. */
export function daemonProcess({ settings = {}, plugins = {}, command = (same) => same }: Options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "writ-"));
  const [data, toolsets, config] = ["data", "toolsets", "writ.yaml"].map((name) => join(folder, name));
  mkdirSync(toolsets);
  for (const [name, source] of Object.entries(plugins)) writeFileSync(join(toolsets, name), source);
  writeFileSync(config, JSON.stringify({ data, toolsets, port: 0, ...settings }));
  const socket = new Agent({ connect: { socketPath: join(data, "admin.sock") } });
  const tcp = new Agent();
  let child: ChildProcess | undefined;
  let exited: Promise<unknown[]> = Promise.resolve([]);

  const daemon = {
    folder,
    data,
    url: "",
    pid: 0,
    /** The end of its log. */
    log: "",
    admin: workspaceClient(httpClient(() => ({ origin: "http://writ", dispatcher: socket }))),
    withKey: (key: string) =>
      workspaceClient(httpClient(() => ({ origin: daemon.url, dispatcher: tcp }), { authorization: `Bearer ${key}` })),

    /** Gives the milliseconds until it said that it was ready. */
    async start(changeCommand = command): Promise<number> {
      const began = performance.now();
      const [program, ...args] = changeCommand([process.execPath, WRIT_BIN, "serve", "--config", config]);
      child = spawn(program, args, { cwd: folder, stdio: ["ignore", "pipe", "pipe"] });
      exited = once(child, "close");
      daemon.pid = child.pid!;
      child.stderr!.on("data", (text) => (daemon.log = (daemon.log + text).slice(-100_000)));
      for await (const line of createInterface(child.stdout!)) {
        const [url] = /http:\/\/[\w.]+:\d+/.exec(line) ?? [];
        if (url === undefined) continue;
        daemon.url = url;
        child.stdout!.resume();
        return performance.now() - began;
      }
      await exited;
      throw new Error(`The daemon did not start: ${daemon.log}`);
    },

    /** Gives its exit code, or else the signal that ended it. */
    async stop(signal: NodeJS.Signals = "SIGTERM") {
      child?.kill(signal);
      const [code, endedBy] = await exited;
      return code ?? endedBy;
    },

    /** Resident memory: now, without the store's mapped files, and at its peak. And the CPU time so far. Linux only. */
    usage() {
      const status = readFileSync(`/proc/${daemon.pid}/status`, "utf8");
      const megabytes = (field: string) => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)![1]) / 1024;
      const ticks = readFileSync(`/proc/${daemon.pid}/stat`, "utf8").split(") ")[1].split(" ");
      const cpuMs = 10 * (Number(ticks[11]) + Number(ticks[12]));
      return {
        memoryMb: megabytes("VmRSS"),
        ownMemoryMb: megabytes("RssAnon"),
        peakMemoryMb: megabytes("VmHWM"),
        cpuMs,
      };
    },

    async close() {
      await Promise.all([socket.destroy(), tcp.destroy(), daemon.stop("SIGKILL")]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  return daemon;
}
export type DaemonProcess = ReturnType<typeof daemonProcess>;
