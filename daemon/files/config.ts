/** Works out the daemon's settings: the defaults, then `writ.yaml`, then `WRIT_*` variables, then flags. */

import { dirname, resolve } from "node:path";
import { isRecord } from "../../policy/json-value.ts";
import { type FieldProblem, WritError } from "../errors.ts";
import { Settings } from "../settings.ts";
import { StartError } from "../start-error.ts";
import { validate } from "../validation.ts";
import { resolvePath } from "./path.ts";
import { readSource, type Source } from "./source.ts";
import { type Environment, withVariables } from "./variables.ts";

type Fields = Record<string, unknown>;

interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
}

export interface Origins {
  /** The config file, if there is one. */
  config: string | undefined;
  cwd: string;
  env: Environment;
  flags: Record<string, string | undefined>;
}

const PATHS = ["data", "toolsets", "keysDir", "apply", "seed"] as const;

/** `limits.bodyBytes` is `WRIT_LIMITS_BODY_BYTES`. */
const variableFor = (path: string) => `WRIT_${path.replace(/\.|(?=[A-Z])/g, "_").toUpperCase()}`;

/** Flags and variables are text. Text that does not fit its setting is left for the schema to refuse. */
function typed(value: unknown, { type }: Schema): unknown {
  if (typeof value !== "string") return value;
  if (type === "array") return value.split(/[\s,]+/).filter(Boolean);
  if (type === "boolean") return value === "true" ? true : value === "false" ? false : value;
  return (type === "integer" || type === "number") && /^-?\d+(\.\d+)?$/.test(value.trim()) ? Number(value) : value;
}

/** Lays whatever `override` gives for each setting over the file's value. An empty value counts as left out. */
function layered(schema: Schema, value: unknown, path: string, override: (path: string) => unknown): unknown {
  if (!schema.properties) return typed(override(path) ?? value ?? undefined, schema);
  const given = value ?? {};
  if (!isRecord(given)) return given;
  const known = Object.entries(schema.properties).map(([key, member]) => [
    key,
    layered(member, given[key], path ? `${path}.${key}` : key, override),
  ]);
  const fields = Object.entries({ ...given, ...Object.fromEntries(known) }).filter(([, field]) => field !== undefined);
  return fields.length > 0 || path === "" ? Object.fromEntries(fields) : undefined;
}

export async function loadSettings({ config, cwd, env, flags }: Origins): Promise<Settings> {
  const source: Source | undefined = config === undefined ? undefined : await readSource(resolve(cwd, config), config);
  const override = (path: string) => flags[path] ?? (env[variableFor(path)] || undefined);
  const fields = layered(Settings as Schema, source && withVariables(source, env), "", override) as Fields;
  try {
    validate(Settings, fields);
  } catch (error) {
    if (!(error instanceof WritError)) throw error;
    const [{ path, message }] = error.details as [FieldProblem];
    const setting = path.replace(/\[.*/, "");
    if (source && override(setting) === undefined) throw source.refuse([{ path, message }]);
    throw new StartError(`${flags[setting] === undefined ? variableFor(setting) : `--${setting}`} ${message}.`);
  }
  const settings = fields as Settings;
  for (const key of PATHS) {
    const path = settings[key];
    const base = config !== undefined && override(key) === undefined ? dirname(config) : ".";
    if (path !== undefined) settings[key] = resolvePath(resolve(cwd, base), path);
  }
  return settings;
}
