/** One QuickJS instance and its memory image. This is the only file that relies on the internals of quickjs-wasi. */

import { EvalFlags, JSValueHandle, QuickJS, type QuickJSOptions, type Snapshot } from "quickjs-wasi";
import { PROGRAM_FILE, type Step } from "./protocol.ts";

/** Free heap left in an image, so that an ordinary call does not grow the memory and can be rewound. */
const HEADROOM_BYTES = 2 ** 20;
/** The allocator keeps its own records at both ends of a free block. */
const BLOCK_MARGIN_BYTES = 256;
const ENTRY_POINTS = ["adopt", "begin", "resume", "timerDelayMs"] as const;

type Pointers = Map<(typeof ENTRY_POINTS)[number] | "undefined", number>;

/** Whoever is running the instance now. */
export interface Host {
  /** Serves the guest's one host function. */
  answer(verb: JSValueHandle, text: JSValueHandle, body?: JSValueHandle): string | undefined;
  /** Polled while guest code runs. */
  mustStop(): boolean;
  hasEnded(): boolean;
}

/** A program just after its top-level code has run. */
export interface Image {
  snapshot: Snapshot;
  pointers: Pointers;
  /** Everything but the stack, which is empty between calls, and the inside of the free headroom. */
  liveParts: { offset: number; bytes: Uint8Array }[];
}

export class Instance {
  host: Host | undefined;
  #vm!: QuickJS;
  #pointers: Pointers = new Map();
  #lastAnswer: JSValueHandle | undefined;

  static async create(engine: QuickJSOptions, prelude: string): Promise<Instance> {
    const instance = new Instance();
    const vm = await QuickJS.create(instance.#options(engine));
    instance.#vm = vm;
    instance.#pointers.set("undefined", vm.getUndefined().ptr);
    vm.global.setProp("askHost", vm.newFunction("askHost", instance.#answer));
    const loading = vm.evalCode(prelude, "prelude.js", EvalFlags.TYPE_MODULE);
    vm.executePendingJobs();
    const loaded = await vm.resolvePromise(loading);
    if ("error" in loaded) throw new Error(`The sandbox's prelude failed: ${loaded.error.toString()}`);
    for (const name of ENTRY_POINTS) instance.#pointers.set(name, loaded.value.getProp(name).ptr);
    return instance;
  }

  static async restore(engine: QuickJSOptions, image: Image): Promise<Instance> {
    const instance = new Instance();
    instance.#vm = await QuickJS.restore(image.snapshot, instance.#options(engine));
    instance.#vm.registerHostCallback("askHost", instance.#answer);
    instance.#pointers = image.pointers;
    return instance;
  }

  get memoryBytes(): number {
    return this.#vm._getExports().memory.buffer.byteLength;
  }

  load(code: string): void {
    this.#enter("adopt", this.#vm.evalCode(code, PROGRAM_FILE, EvalFlags.TYPE_MODULE));
  }

  run(step: Step): void {
    const body = step.kind === "resume" && step.body ? [this.#vm.newUint8Array(step.body)] : [];
    this.#enter(step.kind, this.#vm.newString(step.text), ...body);
  }

  timerDelayMs(): number | undefined {
    const delay = this.#vm.callFunction(this.#handle("timerDelayMs"), this.#handle("undefined"));
    return delay.consume(() => (delay.isNumber ? delay.toNumber() : undefined));
  }

  takeImage(): Image {
    const vm = this.#vm;
    const exports = vm._getExports();
    vm.runGC();
    // Left as it was, the threshold could be a few bytes away, and every call would pay for a collection.
    vm.gcThreshold = vm.getAllocatedSize() + HEADROOM_BYTES / 2;
    const headroom = exports.malloc(HEADROOM_BYTES);
    exports.free(headroom);
    const snapshot = vm.snapshot();
    const part = (offset: number, end?: number) => ({ offset, bytes: snapshot.memory.subarray(offset, end) });
    const liveParts = headroom
      ? [
          part(snapshot.stackPointer, headroom + BLOCK_MARGIN_BYTES),
          part(headroom + HEADROOM_BYTES - BLOCK_MARGIN_BYTES),
        ]
      : [part(snapshot.stackPointer)];
    return { snapshot, pointers: this.#pointers, liveParts };
  }

  /** Puts the instance back as the image has it. Memory cannot shrink, so this fails for one that has grown. */
  rewind(image: Image): boolean {
    const exports = this.#vm._getExports();
    const memory = new Uint8Array(exports.memory.buffer);
    if (memory.length !== image.snapshot.memory.length) return false;
    for (const { offset, bytes } of image.liveParts) memory.set(bytes, offset);
    exports.__stack_pointer.value = image.snapshot.stackPointer;
    this.#lastAnswer = undefined;
    this.host = undefined;
    return true;
  }

  #options(engine: QuickJSOptions): QuickJSOptions {
    return { ...engine, interruptHandler: () => this.host?.mustStop() ?? false };
  }

  /** A handle made after the image would dangle once rewound, so the lasting ones are kept as addresses within it. */
  #handle(name: Parameters<Pointers["get"]>[0]): JSValueHandle {
    return new JSValueHandle(this.#vm, this.#pointers.get(name) ?? 0, true);
  }

  #enter(name: (typeof ENTRY_POINTS)[number], ...values: JSValueHandle[]): void {
    this.#vm.callFunction(this.#handle(name), this.#handle("undefined"), ...values).dispose();
    for (const value of values) value.dispose();
    while (!this.host?.hasEnded() && this.#vm.executePendingJob());
  }

  #answer = (verb: JSValueHandle, text: JSValueHandle, body?: JSValueHandle): JSValueHandle => {
    const answer = this.host?.answer(verb, text, body);
    if (answer === undefined) return this.#handle("undefined");
    this.#lastAnswer?.dispose();
    this.#lastAnswer = this.#vm.newString(answer);
    return this.#lastAnswer;
  };
}
