import type { ModelCall } from "../../../actors/model-port.ts";
import { flawIn } from "../../../policy/json-limits.ts";
import { isRecord } from "../../../policy/json-value.ts";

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
  const flaw = flawIn(input);
  return flaw === undefined ? { input } : refuse(`are an object that ${flaw}`);
}
