import type { Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { Dispatcher } from "undici";
import { OutboundError } from "../../../plugins/toolset.ts";
import type { RedactingStream } from "./redact.ts";
import { OutboundRefusal } from "./refusal.ts";

const PAUSE_ABOVE_BYTES = 256 * 1024;

const DECODERS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

interface BodySettings {
  controller: Dispatcher.DispatchController;
  /** The response's `content-encoding`, if it was compressed. */
  encoding: string | undefined;
  maxBytes: number;
  redacting: RedactingStream | undefined;
}

/**
 * Carries a body from the socket to its reader: decompressed, capped, then cleared of secrets. It is neither a Node
 * stream, which would double the cost of a model call, nor a generator, which cannot be stopped while it waits.
 */
export class ResponseBody implements AsyncIterableIterator<Uint8Array> {
  readonly #settings: BodySettings;
  #decoder: Transform | undefined;
  #queue: Buffer[] = [];
  #queuedBytes = 0;
  #receivedBytes = 0;
  #decodedBytes = 0;
  #state: "open" | "complete" | "closed" | OutboundError = "open";
  #wake: (() => void) | undefined;

  constructor(settings: BodySettings) {
    this.#settings = settings;
  }

  write(chunk: Buffer): void {
    const { encoding, maxBytes } = this.#settings;
    if (encoding === undefined) return this.#enqueue(chunk);
    this.#receivedBytes += chunk.length;
    if (this.#receivedBytes > maxBytes) return this.#overflow();
    this.#decoder ??= this.#startDecoder(encoding);
    this.#decoder?.write(chunk);
  }

  end(): void {
    if (this.#decoder === undefined) this.#settle("complete");
    else this.#decoder.end();
  }

  /** The reader still gets what came before the failure. */
  fail(error: OutboundError): void {
    this.#settle(error);
    this.#decoder?.destroy();
    this.#settings.controller.abort(error);
  }

  async next(): Promise<IteratorResult<Uint8Array, undefined>> {
    while (this.#state !== "closed") {
      if (this.#queue.length > 0 || this.#state === "complete") {
        const value = this.#take();
        if (value.length > 0) return { done: false, value };
      } else if (this.#state === "open") {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      } else throw this.#state;
    }
    return { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<Uint8Array, undefined>> {
    if (this.#state === "open") this.fail(new OutboundError("The response was left unread", true));
    this.#state = "closed";
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #startDecoder(encoding: string): Transform | undefined {
    const decoder = DECODERS.get(encoding)?.();
    const fail = () => this.fail(new OutboundRefusal("The response is compressed in a way that cannot be read", true));
    if (decoder === undefined) fail();
    return decoder
      ?.on("data", (chunk: Buffer) => this.#enqueue(chunk))
      .on("end", () => this.#settle("complete"))
      .on("error", fail);
  }

  #enqueue(chunk: Buffer): void {
    if (this.#state !== "open") return;
    const room = this.#settings.maxBytes - this.#decodedBytes;
    this.#queue.push(chunk.length > room ? chunk.subarray(0, room) : chunk);
    if (chunk.length > room) return this.#overflow();
    this.#decodedBytes += chunk.length;
    this.#queuedBytes += chunk.length;
    if (this.#queuedBytes > PAUSE_ABOVE_BYTES) {
      this.#settings.controller.pause();
      this.#decoder?.pause();
    }
    this.#notify();
  }

  #overflow(): void {
    this.fail(new OutboundRefusal(`The response is larger than the limit of ${this.#settings.maxBytes} bytes`, true));
  }

  #settle(state: "complete" | OutboundError): void {
    if (this.#state === "open") this.#state = state;
    this.#notify();
  }

  #notify(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  /** Takes all that has arrived as one piece. */
  #take(): Buffer {
    const { controller, redacting } = this.#settings;
    const bytes = Buffer.concat(this.#queue);
    const last = this.#state === "complete";
    this.#queue = [];
    this.#queuedBytes = 0;
    if (last) this.#state = "closed";
    if (this.#state === "open") {
      this.#decoder?.resume();
      controller.resume();
    }
    if (redacting === undefined) return bytes;
    const text = bytes.toString("latin1");
    const clean = redacting.push(text) + (last ? redacting.end() : "");
    return clean === text ? bytes : Buffer.from(clean, "latin1");
  }
}
