/** The host's side of one call, within a sandbox thread: it takes what the guest asks for, and holds it to its limits. */

import { JSException, type JSValueHandle } from "quickjs-wasi";
import type { Host, Instance } from "./instance.ts";
import {
  type Ending,
  type Failure,
  type GuestAction,
  type Limits,
  maxBodyBytes,
  type StepResult,
  sizeText,
} from "./protocol.ts";
import type { Stopwatch } from "./stopwatch.ts";
import { answerUrlQuestion } from "./url-service.ts";

const MAX_LOG_LINES = 100;
const MAX_REQUESTS = 1000;
/** Bounds every text from the guest other than its result and its request bodies. */
const MAX_TEXT_LENGTH = 2 ** 20;
const MAX_LOG_LENGTH = 4000;

export class Meter implements Host {
  /** False once the engine has been stopped midway, after which its instance is of no use. */
  isSound = true;
  remainingMs: number;
  readonly #limits: Limits;
  readonly #maxOutputBytes: number;
  #actions: GuestAction[] | undefined;
  #ending: Ending | undefined;
  readonly #stopwatch: Stopwatch;
  #spentMs = () => 0;
  /** The soonest that the time can run out. */
  #deadline = 0;
  #isCancelled = () => false;
  #logLines = 0;
  #requests = 0;
  #sentBytes = 0;

  constructor(limits: Limits, maxOutputBytes: number, stopwatch: Stopwatch) {
    this.#stopwatch = stopwatch;
    this.#limits = limits;
    this.#maxOutputBytes = maxOutputBytes;
    this.remainingMs = limits.cpuMs;
  }

  /** Runs one entry into the guest. Call it under the watchdog, and `overran` if the watchdog cuts it short. */
  measure(instance: Instance, enter: () => void, isCancelled: () => boolean): StepResult {
    this.#isCancelled = isCancelled;
    this.#spentMs = this.#stopwatch();
    this.#deadline = performance.now() + this.remainingMs;
    instance.host = this;
    try {
      enter();
      const timerMs = this.#ending ? undefined : instance.timerDelayMs();
      this.remainingMs -= this.#spentMs();
      if (!this.#ending && this.remainingMs <= 0) return this.overran();
      const ending = this.#ending;
      if (ending?.kind === "returned") return this.#result(ending);
      if (ending) return this.#result(this.#blameMemory(ending, instance.memoryBytes));
      return this.#result({ kind: "waiting", timerMs, heldBytes: instance.memoryBytes + this.#sentBytes });
    } catch (error) {
      this.isSound = false;
      // Only the guest's own errors may show their stacks: the host's hold its paths.
      if (!(error instanceof JSException)) return this.#result(this.#ending ?? stopped(String(error)));
      const failure = this.#ending ?? this.#blameMemory(stopped(String(error)), instance.memoryBytes);
      return this.#result(failure.kind === "returned" ? failure : { stack: error.stack, ...failure });
    }
  }

  overran(): StepResult {
    this.#stop(this.#outOfTime());
    return this.#result(this.#ending ?? this.#outOfTime());
  }

  hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  mustStop(): boolean {
    if (this.#isCancelled()) this.#stop(stopped("The call was cancelled."));
    else if (performance.now() > this.#deadline) {
      const leftMs = this.remainingMs - this.#spentMs();
      this.#deadline = performance.now() + leftMs;
      if (leftMs <= 0) this.#stop(this.#outOfTime());
    }
    return !this.isSound;
  }

  /** The guest's globals are the plugin's to change, so nothing that arrives here is trusted to be well formed. */
  answer(verb: JSValueHandle, text: JSValueHandle, body?: JSValueHandle): string | undefined {
    if (this.#ending || !text.isString) return undefined;
    const name = verb.toString();
    if (name === "returned") return void (this.#ending = this.#returned(text));
    if (text.length > MAX_TEXT_LENGTH) return `A URL or a set of headers is longer than ${MAX_TEXT_LENGTH} characters.`;
    try {
      return this.#serve(name, JSON.parse(text.toString()), body);
    } catch {
      return "The sandbox cannot read this value.";
    }
  }

  #serve(verb: string, fields: Record<string, unknown>, body?: JSValueHandle): string | undefined {
    if (verb === "url") return JSON.stringify(answerUrlQuestion(fields));
    if (verb === "request") return this.#request(fields, body);
    if (verb === "log") this.#log(fields);
    else if (verb === "abort" && this.#requests > 0) this.#act({ kind: "abort", id: Number(fields.id) });
    else if (verb === "threw" || verb === "stopped") {
      this.#ending = { kind: verb, message: clip(fields.message), stack: clip(fields.stack) };
    }
    return undefined;
  }

  #returned(text: JSValueHandle): Ending {
    // No character takes less than a byte, so what is plainly too long is never copied out.
    const json = text.length <= this.#maxOutputBytes ? text.toString() : undefined;
    if (json !== undefined && Buffer.byteLength(json) <= this.#maxOutputBytes) return { kind: "returned", json };
    return stopped(`The result is larger than the limit of ${sizeText(this.#maxOutputBytes)}. Return less.`);
  }

  #log({ level, message }: Record<string, unknown>): void {
    this.#logLines += 1;
    if (this.#logLines <= MAX_LOG_LINES) {
      this.#act({ kind: "log", level: level === "warn" || level === "error" ? level : "info", message: clip(message) });
    } else if (this.#logLines === MAX_LOG_LINES + 1) {
      this.#act({
        kind: "log",
        level: "warn",
        message: `A call may log ${MAX_LOG_LINES} lines. The rest are dropped.`,
      });
    }
  }

  #request(fields: Record<string, unknown>, handle?: JSValueHandle): string | undefined {
    const bodyBytes = handle?.isObject ? handle.length : 0;
    const maxBytes = maxBodyBytes(this.#limits);
    if (!(bodyBytes <= maxBytes)) return `The request's body is larger than the limit of ${sizeText(maxBytes)}.`;
    if (this.#requests >= MAX_REQUESTS) return `A call may make at most ${MAX_REQUESTS} requests.`;
    const body = handle?.isObject ? handle.toUint8Array() : undefined;
    const headers = Object.entries(fields.headers ?? {}).map(([name, value]) => [name, String(value)]);
    const head = { url: String(fields.url), method: String(fields.method), headers: Object.fromEntries(headers) };
    const sentBytes = this.#sentBytes + JSON.stringify(head).length + (body?.length ?? 0);
    if (sentBytes > this.#limits.memoryBytes) return `A call may send at most ${sizeText(this.#limits.memoryBytes)}.`;
    this.#sentBytes = sentBytes;
    this.#requests += 1;
    this.#act({ kind: "request", id: Number(fields.id), ...head, body });
    return undefined;
  }

  #act(action: GuestAction): void {
    this.#actions ??= [];
    this.#actions.push(action);
  }

  #result(state: StepResult["state"]): StepResult {
    const actions = this.#actions;
    this.#actions = undefined;
    return actions ? { state, actions } : { state };
  }

  #stop(failure: Failure): void {
    this.isSound = false;
    this.#ending ??= failure;
  }

  #outOfTime(): Failure {
    return stopped(`The code ran past its limit of ${this.#limits.cpuMs} ms of CPU time.`);
  }

  /** QuickJS throws an ordinary error when memory runs out, or null when there is no room even for that. */
  #blameMemory(failure: Failure, memoryBytes: number): Failure {
    const isFull = memoryBytes >= this.#limits.memoryBytes * 0.9 && /^(Error: )?null$/.test(failure.message);
    if (!isFull && !failure.message.startsWith("InternalError: out of memory")) return failure;
    const message = `The code ran past its limit of ${sizeText(this.#limits.memoryBytes)} of memory.`;
    return { ...failure, ...stopped(message) };
  }
}

function stopped(message: string): Failure {
  return { kind: "stopped", message: clip(message) };
}

function clip(text: unknown): string {
  if (typeof text !== "string") return "";
  return text.length > MAX_LOG_LENGTH ? `${text.slice(0, MAX_LOG_LENGTH).toWellFormed()}…` : text;
}
