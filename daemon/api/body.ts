/** Reads a request's body within the limits that keep it from holding up the main thread. */

import { flawIn, holdsMoreValuesThan } from "../../policy/json-limits.ts";
import { invalid, messageOf, WritError } from "../errors.ts";
import type { Limits } from "../settings.ts";

export const UTF8 = new TextDecoder("utf-8", { fatal: true });

/** It rises with the size limit, for whoever has raised that. */
export const maxValuesOf = ({ bodyBytes }: Pick<Limits, "bodyBytes">) => Math.max(2 ** 18, Math.floor(bodyBytes / 32));

export function tooManyValues(maxValues: number): WritError {
  return new WritError("too_large", `The body holds more than ${maxValues} values. Send it in parts, or as text.`);
}

/** Whatever its stated type, a body is JSON. One that is empty is an empty object. */
export function parseBody(bytes: unknown, maxValues: number, mayRound?: RegExp): unknown {
  if (!Buffer.isBuffer(bytes) || bytes.length === 0) return {};
  let body: unknown;
  try {
    const text = UTF8.decode(bytes);
    if (holdsMoreValuesThan(maxValues, text)) throw tooManyValues(maxValues);
    body = JSON.parse(text);
  } catch (error) {
    if (error instanceof WritError) throw error;
    // The parser quotes the text around the fault, which may be a secret.
    throw invalid("", `The body is not JSON in UTF-8${/ at position \d+/.exec(messageOf(error))?.[0] ?? ""}`);
  }
  const flaw = flawIn(body, mayRound);
  if (flaw) throw invalid("", `The body ${flaw}`);
  return body;
}
