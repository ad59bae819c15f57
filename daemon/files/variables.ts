/** `${VAR}` in a file. It is filled in after parsing, so a variable's value is only ever text. */

import { isRecord } from "../../policy/json-value.ts";
import type { Source } from "./source.ts";

export type Environment = Record<string, string | undefined>;

const VARIABLE = /\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}/g;

function mapTexts(value: unknown, path: string, change: (text: string, path: string) => string): unknown {
  if (typeof value === "string") return change(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, `${path}[${index}]`, change));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [key, mapTexts(member, path ? `${path}.${key}` : key, change)]),
  );
}

/** The source's value with its variables filled in. With `keepUnset`, one that has no value stays as it is written. */
export function withVariables(source: Source, env: Environment, { keepUnset = false } = {}): unknown {
  return mapTexts(source.value, "", (text, path) =>
    text.replace(VARIABLE, (found, name?: string, fallback?: string) => {
      const filling = name === undefined ? "${" : (Object.hasOwn(env, name) && env[name]) || fallback;
      if (filling !== undefined || keepUnset) return filling ?? found;
      const message = `the variable ${name} is empty or not set. Set it, or write $${found} to keep the text as it is`;
      throw source.refuse([{ path, message }]);
    }),
  );
}

/** What to write in a file so that it reads back as this very value. */
export function escapeVariables(value: unknown): unknown {
  return mapTexts(value, "", (text) => text.replaceAll("${", () => "$${"));
}
