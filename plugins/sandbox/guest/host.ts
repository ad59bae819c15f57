/** The guest's only door to the outside. Everything in this folder runs inside QuickJS, never in Node. */

type Verb = "returned" | "threw" | "stopped" | "log" | "request" | "abort" | "url";

export const askHost: (verb: Verb, json: string, body?: Uint8Array) => string | undefined = Reflect.get(
  globalThis,
  "askHost",
);
Reflect.deleteProperty(globalThis, "askHost");

/** Taken before a plugin can replace them. */
export const { parse, stringify } = JSON;

/** The host keeps less than this, so more would only be copied for nothing. */
const MAX_TEXT_LENGTH = 8000;

let isInCall = false;

export function enterCall(): void {
  isInCall = true;
}

/** Top-level code runs once, before any call, so there is nobody for it to wait for or to act for. */
export function requireCall(feature: string): void {
  if (!isInCall) throw new Error(`${feature} works only inside a tool's run function, not in top-level code.`);
}

export function show(value: unknown): string {
  try {
    const isData = typeof value === "object" && !(value instanceof Error);
    return ((isData && stringify(value)) || String(value)).slice(0, MAX_TEXT_LENGTH);
  } catch {
    return "[a value that cannot be shown]";
  }
}

export function fail(error: unknown): void {
  const stack = error instanceof Error ? show(error.stack) : "";
  askHost("threw", stringify({ message: show(error), stack }));
}
