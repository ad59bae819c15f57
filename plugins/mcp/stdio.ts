import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import {
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
  type TransportSendOptions,
} from "@modelcontextprotocol/client";
import type { Link } from "../toolset.ts";
import { findAccount } from "./account.ts";
import { type Exchanges, MAX_MESSAGE_BYTES, tooLarge } from "./exchange.ts";
import { readLines } from "./lines.ts";

export interface Command {
  command: string;
  args?: string[];
  user?: string;
}

const INHERITED_VARIABLES = ["PATH", "LANG", "TZ", "HOME", "USER", "LOGNAME"];
const TERMINATE_AFTER_MS = 250;
const KILL_AFTER_MS = 2000;
const DRAIN_MS = 250;
const MAX_LOG_LINE_BYTES = 4096;
const MAX_LOG_LINES_PER_MINUTE = 200;

/** A server process. The SDK's own transport cannot change user, say how a process ended or stop its children. */
export class StdioTransport implements Transport {
  onclose?: Transport["onclose"];
  onmessage?: Transport["onmessage"];
  /** The SDK knows a stdio transport by these two, and then takes silence at its probe to mean an older server. */
  readonly pid = null;
  readonly stderr = null;
  /** Why the process is gone or going, once it is. */
  ending?: { reason: string; crashed: boolean };

  readonly #command: Command;
  readonly #link: Link;
  readonly #exchanges: Exchanges;
  #child?: ChildProcessWithoutNullStreams;
  #closed?: Promise<void>;

  constructor(command: Command, link: Link, exchanges: Exchanges) {
    this.#command = command;
    this.#link = link;
    this.#exchanges = exchanges;
  }

  async start(): Promise<void> {
    const { command, args = [], user } = this.#command;
    const account = user === undefined ? undefined : await findAccount(user);
    if (this.ending) throw new Error(this.ending.reason);
    const inherited = Object.fromEntries(INHERITED_VARIABLES.map((name) => [name, process.env[name]]));
    const child = spawn(command, args, {
      env: { ...inherited, ...account?.env, ...this.#link.env },
      // Its own process group lets one signal reach a launcher such as npx and the server beneath it.
      detached: true,
      // Given a uid, libuv also clears the supplementary groups.
      ...(account && { uid: account.uid, gid: account.gid, cwd: "/" }),
    });
    if (child.pid !== undefined) this.#watch(child);
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!this.#child || this.ending) throw new Error(this.ending?.reason ?? "the MCP server has not started");
    const line = serializeMessage(message);
    const exchange = this.#exchanges.begin(message, options);
    if (exchange) exchange.sent = true;
    this.#child.stdin.write(line, (error) => {
      if (exchange && error && "code" in error && error.code === "EPIPE") exchange.sent = false;
    });
  }

  async close(): Promise<void> {
    this.ending ??= { reason: "the MCP server was stopped", crashed: false };
    this.#child?.stdin.end();
    const timers = [
      setTimeout(() => this.#signal("SIGTERM"), TERMINATE_AFTER_MS),
      setTimeout(() => this.#signal("SIGKILL"), KILL_AFTER_MS),
    ];
    await this.#closed;
    timers.forEach(clearTimeout);
  }

  #watch(child: ChildProcessWithoutNullStreams): void {
    this.#child = child;
    const log = limitedLog(this.#link);
    readLines(child.stderr, {
      maxBytes: () => MAX_LOG_LINE_BYTES,
      onLine: log,
      // A clipped line could end in half a secret, which the log would not recognise.
      onOverflow: (maxBytes) => log(`(a line of over ${maxBytes} bytes was left out)`),
    });
    readLines(child.stdout, {
      maxBytes: () => Math.max(0, ...this.#exchanges.all().map((open) => open.maxBytes)) || MAX_MESSAGE_BYTES,
      onLine: (line) => this.#receive(line, log),
      onOverflow: (maxBytes) => {
        // Every later answer waits behind this one in the pipe, so the process is of no more use.
        this.ending ??= { reason: tooLarge(maxBytes), crashed: false };
        child.stdout.destroy();
        void this.close();
      },
    });
    // A process that has stopped reading can never answer again.
    child.stdin.on("error", () => this.#signal("SIGKILL"));
    child.once("exit", (code, signal) => {
      const how = signal ? `was killed by ${signal}` : `exited with code ${code}`;
      this.ending ??= { reason: `the MCP server ${how}`, crashed: true };
      this.#signal("SIGKILL");
      this.#child = undefined;
      // A descendant that left the group could hold the pipes open for ever.
      setTimeout(() => [child.stdout, child.stderr].forEach((pipe) => void pipe.destroy()), DRAIN_MS).unref();
    });
    this.#closed = new Promise<void>((resolve) => child.once("close", () => resolve())).then(() => this.onclose?.());
  }

  #receive(line: string, log: (line: string) => void): void {
    let messages: JSONRPCMessage[];
    try {
      messages = this.#exchanges.parse(line);
    } catch {
      log(`(a line of ${line.length} characters on standard output is not JSON-RPC, and was ignored)`);
      return;
    }
    for (const message of messages) this.onmessage?.(message);
  }

  #signal(signal: NodeJS.Signals): void {
    try {
      if (this.#child?.pid) process.kill(-this.#child.pid, signal);
    } catch {
      // The group is already empty.
    }
  }
}

function limitedLog(link: Link): (line: string) => void {
  let minuteEndsAt = 0;
  let lines = 0;
  return (line) => {
    if (Date.now() >= minuteEndsAt) {
      minuteEndsAt = Date.now() + 60_000;
      lines = 0;
    }
    lines++;
    if (lines <= MAX_LOG_LINES_PER_MINUTE) link.log("info", line);
    if (lines === MAX_LOG_LINES_PER_MINUTE + 1) link.log("warn", "the MCP server's output is muted for up to a minute");
  };
}
