/** Carries out one call's `fetch`es. A response is read whole before the guest sees any of it. */

import { messageOf } from "../acceptable.ts";
import { OutboundError, type Send } from "../toolset.ts";
import { type GuestRequest, type Resume, sizeText } from "./protocol.ts";

const MAX_CONCURRENT_REQUESTS = 8;

interface RequestPorts {
  send: Send;
  maxBodyBytes: number;
  /** Answers false when the sandbox has no room for this much more. */
  hold(bytes: number): boolean;
  deliver(event: Pick<Resume, "text" | "body">): void;
}

export class Requests {
  readonly #ports: RequestPorts;
  readonly #queued = new Map<number, GuestRequest>();
  readonly #active = new Map<AbortController, number>();
  #hasLostAnswer = false;

  constructor(ports: RequestPorts) {
    this.#ports = ports;
  }

  get isBusy(): boolean {
    return this.#active.size > 0;
  }

  /** Whether a server may have acted on a request whose whole answer never came. */
  get isInDoubt(): boolean {
    return this.#hasLostAnswer || this.isBusy;
  }

  add(request: GuestRequest): void {
    this.#queued.set(request.id, request);
  }

  abort(id: number): void {
    if (this.#queued.delete(id)) return;
    this.#hasLostAnswer = true;
    for (const [controller, activeId] of this.#active) if (activeId === id) controller.abort();
  }

  abortAll(): void {
    this.#queued.clear();
    for (const controller of this.#active.keys()) controller.abort();
  }

  startQueued(): void {
    for (const request of this.#queued.values()) {
      if (this.#active.size >= MAX_CONCURRENT_REQUESTS) return;
      this.#queued.delete(request.id);
      const controller = new AbortController();
      this.#active.set(controller, request.id);
      void this.#perform(request, controller.signal).then((event) => {
        this.#active.delete(controller);
        this.#ports.deliver(event);
        this.startQueued();
      });
    }
  }

  async #perform({ id, url, method, headers, body }: GuestRequest, signal: AbortSignal) {
    let heldBytes = 0;
    let isAnswered = false;
    try {
      const { body: chunks, ...head } = await this.#ports.send({ url, method, headers, body, signal });
      isAnswered = true;
      const parts: Uint8Array[] = [];
      for await (const chunk of chunks) {
        heldBytes += chunk.length;
        const hasRoom = this.#ports.hold(chunk.length);
        signal.throwIfAborted();
        if (heldBytes > this.#ports.maxBodyBytes) {
          throw new Error(`The response is larger than the limit of ${sizeText(this.#ports.maxBodyBytes)}.`);
        }
        if (!hasRoom) throw new Error("The sandbox has no room for this response now.");
        parts.push(chunk);
      }
      return { text: JSON.stringify({ id, head }), body: join(parts, heldBytes) };
    } catch (error) {
      this.#ports.hold(-heldBytes);
      this.#hasLostAnswer ||= isAnswered || !(error instanceof OutboundError) || error.sent;
      return { text: JSON.stringify({ id, error: messageOf(error) }) };
    }
  }
}

/** `Buffer.concat` may give a view of Node's shared pool, all of which would be copied to the sandbox thread. */
function join(parts: Uint8Array[], bytes: number): Uint8Array {
  const whole = new Uint8Array(bytes);
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}
