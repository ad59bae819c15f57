/** Runs before any program: it supplies the web's globals, and exports the functions through which the host enters. */

import { AbortController, AbortSignal } from "./abort.ts";
import { correctBuiltins, discardRandomWords } from "./builtins.ts";
import { console } from "./console.ts";
import { fetch, Request, type RequestEvent, Response, settleRequest } from "./fetch.ts";
import { askHost, enterCall, fail, parse, show, stringify } from "./host.ts";
import { clearTimeout, runDueTimer, setInterval, setTimeout } from "./timers.ts";
import { URL, URLSearchParams } from "./url.ts";

export { timerDelayMs } from "./timers.ts";

interface Program {
  default: { tools: Record<string, { run(input: unknown, context: unknown): unknown }> };
}

correctBuiltins();
Object.assign(globalThis, { AbortController, AbortSignal, Request, Response, URL, URLSearchParams, console, fetch });
Object.assign(globalThis, { setTimeout, setInterval, clearTimeout, clearInterval: clearTimeout, self: globalThis });

let program: Program;

export function adopt(loading: Promise<Program>): void {
  loading.then((loaded) => {
    program = loaded;
    finish(null);
  }, fail);
}

export function begin(text: string): void {
  enterCall();
  discardRandomWords();
  try {
    const { tool, input, context = {} } = parse(text);
    if (tool === undefined) return finish(program.default, outline);
    context.log = console.log;
    Promise.resolve(program.default.tools[tool]?.run(input, context)).then(finish, fail);
  } catch (error) {
    fail(error);
  }
}

export function resume(text: string, body?: Uint8Array): void {
  try {
    const event: RequestEvent | Record<string, never> = parse(text);
    if (event.id === undefined) runDueTimer();
    else settleRequest({ ...event, id: event.id }, body);
  } catch (error) {
    fail(error);
  }
}

function finish(result: unknown, replacer?: typeof outline): void {
  try {
    askHost("returned", stringify(result, replacer) ?? "null");
  } catch (error) {
    askHost("stopped", stringify({ message: `The result cannot be written as JSON: ${show(error)}` }));
  }
}

/** Keeps a trace of what JSON would drop or flatten, for the loader to check. */
function outline(_key: string, value: unknown): unknown {
  if (typeof value === "function") return "[function]";
  return value instanceof RegExp || value instanceof Map || value instanceof Set ? [value.constructor.name] : value;
}
