/** What every command is given: its output, its files, its signals and its way to the daemon. */

import type { EventEmitter } from "node:events";
import { dirname, resolve } from "node:path";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { type Command, InvalidArgumentError } from "commander";
import { isRecord } from "../../policy/json-value.ts";
import { type Client, connect } from "../client/index.ts";
import { messageOf } from "../errors.ts";
import type { Source } from "../files/source.ts";
import { decodeText, readText } from "../files/text.ts";
import type { Environment } from "../files/variables.ts";
import { type Endpoint, findEndpoint, type GlobalOptions } from "./endpoint.ts";
import { Failure } from "./failure.ts";
import { createOutput, type Stream } from "./output.ts";

/** The part of `process` that commands use. */
export interface Host extends Pick<EventEmitter, "on" | "off"> {
  stdin: Readable & { isTTY?: boolean };
  stdout: Stream;
  stderr: Stream;
  env: Environment;
  cwd(): string;
}

/** `options` is filled in as the arguments are parsed, so read it only inside an action. */
export function createCli(host: Host, options: GlobalOptions) {
  const output = createOutput(host, host.env);
  const nameOf = (path: string) => (path === "-" ? "stdin" : path);

  const cli = {
    ...output,
    host,
    options,
    env: host.env,
    cwd: host.cwd(),
    /** Set it to fail with nothing more to say. */
    exitCode: 0,
    /** Where `connect` looked. */
    endpoint: undefined as Endpoint | undefined,

    address: (): string | undefined =>
      cli.endpoint && ("url" in cli.endpoint ? cli.endpoint.url : cli.endpoint.socketPath),
    workspace: () => options.workspace ?? (host.env.WRIT_WORKSPACE || undefined),

    /** Finds the daemon by `--data` or `--url`. Nothing is sent until the client is used. */
    async connect(): Promise<Client> {
      cli.endpoint ??= await findEndpoint(cli);
      return connect({ ...cli.endpoint, workspace: cli.workspace() });
    },

    /** Prints `value` under `--json`, and otherwise what is meant for people. */
    show(value: unknown, forPeople: () => void): void {
      if (options.json) output.printJson(value);
      else forPeople();
    },

    /** Takes a path as the user gave it, where `-` is stdin. */
    async readText(path: string): Promise<string> {
      return path === "-" ? decodeText(await buffer(host.stdin), nameOf(path)) : readText(resolve(cli.cwd, path), path);
    },

    /** The same for a YAML or JSON file. */
    async readSource(path: string): Promise<Source> {
      const { parseSource } = await import("../files/source.ts");
      return parseSource(await cli.readText(path), nameOf(path), resolve(cli.cwd, dirname(path)));
    },

    /** Gives the function that stops listening. */
    onSignal(signal: NodeJS.Signals, listener: () => void): () => void {
      host.on(signal, listener);
      return () => void host.off(signal, listener);
    },
  };
  return cli;
}
export type Cli = ReturnType<typeof createCli>;

/** Adds commands to the program. It must load nothing heavy: an action imports what it needs when it runs. */
export type Register = (program: Command, cli: Cli) => void;

/** For `addHelpText("after", ...)`. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Reads an argument that must be a JSON object. `what` names it in the error. */
export function jsonObject(text: string, what: string): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Failure(`${what} is not JSON (${messageOf(error)}). Put it in single quotes: '{"field":"value"}'.`);
  }
  if (!isRecord(value)) throw new Failure(`${what} must be a JSON object, such as '{"field":"value"}'.`);
  return value;
}

/** Parses an option's value. */
export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

/** Parses an option that may be repeated, or hold several values with commas between. */
export function severalValues(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((value) => value.trim())];
}

/** The value of the variable that an option names. Secrets come this way, to stay out of the shell's history. */
export function secretIn({ env }: Pick<Cli, "env">, variable: string, option: string): string {
  const secret = env[variable]?.trim();
  if (secret) return secret;
  // Whatever does not look like a variable's name may be the secret itself, and is not repeated.
  if (/^[A-Z_][A-Z\d_]*$/.test(variable)) throw new Failure(`The variable ${variable} is empty or not set.`);
  throw new Failure(`${option} takes the name of an exported variable, with no $, and not its value.`);
}
