import { flawIn } from "../../../actors/json-schema.ts";
import type { ModelCall } from "../../../actors/model-port.ts";
import { isRecord } from "../../../policy/json-value.ts";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|[\d.eE+-]+/g;

/** A 64-bit id that parsing had rounded would send the call to someone else's record. */
function roundsAnInteger(json: string): boolean {
  if (!/\d{16}/.test(json)) return false;
  for (const [token] of json.matchAll(STRING_OR_NUMBER)) {
    if (/^-?\d{16,}$/.test(token) && String(Number(token)) !== token) return true;
  }
  return false;
}

/** Reads a call's arguments strictly. Nothing is repaired, because a guess at what was meant could run. */
export function parseArguments(json: string): Pick<ModelCall, "input" | "problem"> {
  const refuse = (flaw: string) => ({ input: {}, problem: `The arguments ${flaw}. Send them as one JSON object.` });
  if (json.trim() === "") return { input: {} };
  let input: unknown;
  try {
    input = JSON.parse(json);
  } catch {
    return refuse("are not valid JSON");
  }
  if (!isRecord(input)) return refuse("are not an object");
  if (roundsAnInteger(json)) return refuse("hold an integer too long to be kept exact, so write it as a string");
  const flaw = flawIn(input);
  return flaw === undefined ? { input } : refuse(`are an object that ${flaw}`);
}
