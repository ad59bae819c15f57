/** Runs batches of steps within a sandbox thread, and keeps its images and instances. */

import { LRUCache } from "lru-cache";
import type { QuickJSOptions } from "quickjs-wasi";
import { type Image, Instance } from "./instance.ts";
import { Meter } from "./meter.ts";
import {
  type Batch,
  EXPRESSIONS_PROGRAM,
  type Failure,
  Mark,
  type Resume,
  type Step,
  type StepResult,
  type ThreadReply,
  type ThreadSetup,
} from "./protocol.ts";
import { createStopwatch } from "./stopwatch.ts";
import { createWatchdog } from "./watchdog.ts";

/** A batch starts no step after this long, so that other toolsets get their turn. */
const SLICE_MS = 10;
/** Top-level code runs once for many calls, and has libraries to parse. */
const LOAD_CPU_FACTOR = 2;
const IDLE_BYTES_PER_PROGRAM = 16 * 2 ** 20;
const CACHE_BYTES = 256 * 2 ** 20;
const CANCELLED: StepResult = { state: { kind: "refused", message: "The call was cancelled." } };

interface Loaded {
  image: Image;
  /** Rewound instances, ready for a call. */
  idle: Instance[];
}

interface Running {
  loaded: Loaded;
  instance: Instance;
  meter: Meter;
}

export class Runner {
  readonly #engine: QuickJSOptions;
  readonly #setup: ThreadSetup;
  readonly #watchdog = createWatchdog();
  readonly #stopwatch = createStopwatch();
  readonly #waiting = new Map<number, Running>();
  readonly #programs = new LRUCache<string, Loaded>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ image, idle }) => Math.min(image.snapshot.memory.length * (1 + idle.length), CACHE_BYTES),
  });

  constructor(engine: QuickJSOptions, setup: ThreadSetup) {
    this.#engine = engine;
    this.#setup = setup;
  }

  async run({ program, code, steps, roomBytes }: Batch): Promise<ThreadReply> {
    let loaded = this.#programs.get(program);
    if (!loaded) {
      if (code === undefined) return { kind: "forgotten" };
      const outcome = await this.#load(program, code);
      if ("kind" in outcome) return { kind: "ran", results: steps.map(() => ({ state: outcome })) };
      loaded = outcome;
    }
    const results: StepResult[] = [];
    const sliceEnd = performance.now() + SLICE_MS;
    let room = roomBytes;
    for (let step = steps[0]; step; step = steps[results.length]) {
      if (step.kind === "resume") results.push(this.#resume(step, results.length));
      else {
        const instance = loaded.idle.pop() ?? (await Instance.restore(this.#engine, loaded.image));
        room -= this.#begin(loaded, instance, steps, results);
      }
      if (room <= 0 && steps[results.length]?.kind === "begin") break;
      if (performance.now() > sliceEnd) break;
    }
    // The cache weighs only what is new to it, and the number of idle instances may have changed.
    this.#programs.set(program, { ...loaded });
    return { kind: "ran", results };
  }

  drop(call: number): void {
    const running = this.#waiting.get(call);
    this.#waiting.delete(call);
    if (running?.meter.isSound) release(running.loaded, running.instance);
  }

  async #load(program: string, code: string): Promise<Loaded | Failure> {
    const { limits, prelude } = this.#setup;
    const instance = await Instance.create(this.#engine, prelude);
    const cpuMs = program === EXPRESSIONS_PROGRAM ? limits.wallMs : limits.cpuMs * LOAD_CPU_FACTOR;
    const meter = new Meter({ ...limits, cpuMs }, Infinity, this.#stopwatch);
    const { state } = this.#guard(meter, instance, () => instance.load(code));
    if (state.kind === "waiting") return { kind: "refused", message: "A top-level await never finishes." };
    if (state.kind !== "returned") return { ...state, kind: "refused" };
    if (!meter.isSound) return { kind: "refused", message: "Top-level code is still running after the file's end." };
    instance.host = undefined;
    return { image: instance.takeImage(), idle: [instance] };
  }

  #resume(step: Resume, index: number): StepResult {
    const running = this.#waiting.get(step.call);
    if (!running || !this.#claim(index)) return CANCELLED;
    const result = this.#guard(running.meter, running.instance, () => running.instance.run(step), index);
    if (result.state.kind !== "waiting") this.drop(step.call);
    return result;
  }

  /**
   * Begins calls one after another on one instance, until one of them keeps it, and gives the bytes that it keeps. They
   * share a watchdog, which costs more than a small call does.
   */
  #begin(loaded: Loaded, instance: Instance, steps: Step[], results: StepResult[]): number {
    const { limits } = this.#setup;
    const sliceEnd = performance.now() + SLICE_MS;
    let last: { index: number; call: number; meter: Meter } | undefined;
    let isFresh = true;
    const finished = this.#watchdog(limits.cpuMs + SLICE_MS, () => {
      for (let step = steps[results.length]; step?.kind === "begin"; step = steps[results.length]) {
        const [index, begin] = [results.length, step];
        last = { index, call: step.call, meter: new Meter(limits, step.maxOutputBytes, this.#stopwatch) };
        const enter = () => instance.run(begin);
        const result = this.#claim(index) ? last.meter.measure(instance, enter, this.#cancelled(index)) : CANCELLED;
        results.push(result);
        isFresh = result.state.kind !== "waiting" && last.meter.isSound && instance.rewind(loaded.image);
        if (!isFresh || performance.now() > sliceEnd) return;
      }
    });
    if (!last) return 0;
    if (!finished && results.length === last.index) results.push(last.meter.overran());
    const state = results[last.index]?.state;
    if (state?.kind === "waiting") {
      this.#waiting.set(last.call, { loaded, instance, meter: last.meter });
      return state.heldBytes;
    }
    if (finished && isFresh) loaded.idle.push(instance);
    return 0;
  }

  #guard(meter: Meter, instance: Instance, enter: () => void, index?: number): StepResult {
    let result: StepResult | undefined;
    this.#watchdog(meter.remainingMs, () => {
      result = meter.measure(instance, enter, this.#cancelled(index));
    });
    return result ?? meter.overran();
  }

  #claim(index: number): boolean {
    return Atomics.compareExchange(this.#setup.marks, index, Mark.queued, Mark.begun) === Mark.queued;
  }

  #cancelled(index: number | undefined): () => boolean {
    return () => index !== undefined && Atomics.load(this.#setup.marks, index) === Mark.cancelled;
  }
}

function release({ image, idle }: Loaded, instance: Instance): void {
  const hasRoom = idle.length * image.snapshot.memory.length < IDLE_BYTES_PER_PROGRAM;
  if (hasRoom && instance.rewind(image)) idle.push(instance);
}
