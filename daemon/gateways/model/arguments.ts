import type { ModelCall } from "../../../actors/model-port.ts";

const MAX_DEPTH = 64;

function flawIn(value: unknown, depth: number): string | undefined {
  // `1e999` parses as Infinity, which would be decided on as a number and then stored and sent as null.
  if (typeof value === "number" && !Number.isFinite(value)) return "hold a number that is too large";
  if (typeof value !== "object" || value === null) return undefined;
  if (depth > MAX_DEPTH) return `are nested more than ${MAX_DEPTH} levels deep`;
  for (const member of Object.values(value)) {
    const flaw = flawIn(member, depth + 1);
    if (flaw !== undefined) return flaw;
  }
  return undefined;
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
  if (typeof input !== "object" || input === null || Array.isArray(input)) return refuse("are not an object");
  const flaw = flawIn(input, 1);
  return flaw === undefined ? { input: input as ModelCall["input"] } : refuse(flaw);
}
