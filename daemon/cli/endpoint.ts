/** Where the daemon is. A flag comes before a variable, and a variable before the config file. */

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { resolvePath } from "../files/path.ts";
import { readText } from "../files/text.ts";
import { type Environment, withVariables } from "../files/variables.ts";
import { Failure } from "./failure.ts";

export interface GlobalOptions {
  config?: string;
  data?: string;
  url?: string;
  workspace?: string;
  json?: boolean;
}

export interface Surroundings {
  options: GlobalOptions;
  env: Environment;
  cwd: string;
}

export function configFile({ options, env, cwd }: Surroundings): string | undefined {
  return options.config ?? (env.WRIT_CONFIG || ["writ.yaml", "writ.yml"].find((name) => existsSync(join(cwd, name))));
}

/** Reads one setting alone, so that a command needs neither the schema nor the secrets that the daemon does. */
async function configured(surroundings: Surroundings, key: string): Promise<string | undefined> {
  const config = configFile(surroundings);
  if (config === undefined) return undefined;
  const text = await readText(resolve(surroundings.cwd, config), config);
  // Loading the parser would take a third of a command's time.
  if (!new RegExp(`${key}["']?\\s*:`).test(text)) return undefined;
  const source = (await import("../files/source.ts")).parseSource(text, config);
  const part = { [key]: Reflect.get(Object(source.value), key) };
  const value: unknown = Reflect.get(Object(withVariables({ ...source, value: part }, surroundings.env)), key);
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

export async function folderSetting(surroundings: Surroundings, key: "data" | "toolsets", flag?: string) {
  const { env, cwd } = surroundings;
  const given = flag ?? env[`WRIT_${key.toUpperCase()}`];
  if (given) return resolvePath(cwd, given);
  return resolvePath(
    resolve(cwd, dirname(configFile(surroundings) ?? ".")),
    (await configured(surroundings, key)) ?? key,
  );
}

/** The daemon's TCP address and the key for it. With no `--url`, it is the address that the config gives. */
export async function remoteEndpoint(surroundings: Surroundings): Promise<{ url: string; apiKey: string }> {
  const { options, env } = surroundings;
  const apiKey = env.WRIT_API_KEY?.trim();
  if (!apiKey) throw new Failure("Set WRIT_API_KEY to reach a daemon by its URL. `writ key create` makes a key.");
  if (!/^[!-~]+$/.test(apiKey)) throw new Failure("WRIT_API_KEY holds characters that no key has.");
  const url = options.url ?? (env.WRIT_URL || (await listeningUrl(surroundings)));
  if (!/^https?:$/.test(URL.parse(url)?.protocol ?? "")) {
    throw new Failure(`${url} is not an http or https URL, such as http://127.0.0.1:7420.`);
  }
  return { url, apiKey };
}

async function listeningUrl(surroundings: Surroundings): Promise<string> {
  const host = surroundings.env.WRIT_HOST || (await configured(surroundings, "host")) || "127.0.0.1";
  const port = surroundings.env.WRIT_PORT || (await configured(surroundings, "port")) || "7420";
  return `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

export async function findEndpoint(surroundings: Surroundings) {
  const { options, env } = surroundings;
  if (options.url !== undefined && options.data !== undefined) throw new Failure("Give --url or --data, not both.");
  const isRemote = options.url !== undefined || (env.WRIT_URL && (options.data ?? options.config) === undefined);
  if (isRemote) return remoteEndpoint(surroundings);
  return { socketPath: join(await folderSetting(surroundings, "data", options.data), "admin.sock") };
}
export type Endpoint = Awaited<ReturnType<typeof findEndpoint>>;
