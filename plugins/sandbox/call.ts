/** One call, as the main thread sees it: its deadline, its timers and requests, and how it ends. */

import { type Link, OutboundError } from "../toolset.ts";
import { type Failure, type Limits, maxBodyBytes, type Resume, type StepResult, type Waiting } from "./protocol.ts";
import { Requests } from "./requests.ts";
import type { Program, Scheduler, Ticket } from "./scheduler.ts";

export interface CallOrder {
  program: Program;
  /** Calls with the same lane queue together, and share one part of the pool. */
  lane?: string;
  /** Without a tool, the call returns the program's default export. */
  message: { tool?: string; input?: unknown; context?: unknown };
  maxOutputBytes: number;
  link?: Pick<Link, "send" | "log">;
  signal?: AbortSignal;
}

export type CallResult = { kind: "returned"; value: unknown } | Failure;

const OFFLINE: Pick<Link, "send" | "log"> = {
  send: () => Promise.reject(new OutboundError("There is no network here.", false)),
  log() {},
};

/** Never rejects. */
export function runCall(scheduler: Scheduler, limits: Limits, order: CallOrder): Promise<CallResult> {
  return new Promise((resolve) => new Call(scheduler, limits, order, resolve).start());
}

class Call {
  readonly #scheduler: Scheduler;
  readonly #limits: Limits;
  readonly #order: CallOrder;
  readonly #resolve: (result: CallResult) => void;
  #ticket!: Ticket;
  #requests: Requests | undefined;
  #deadline: NodeJS.Timeout | undefined;
  #guestTimer: NodeJS.Timeout | undefined;
  #instanceBytes = 0;
  /** The size of each event's body, from when the event is queued until the guest has taken it. */
  readonly #eventBytes: number[] = [];

  constructor(scheduler: Scheduler, limits: Limits, order: CallOrder, resolve: (result: CallResult) => void) {
    this.#scheduler = scheduler;
    this.#limits = limits;
    this.#order = order;
    this.#resolve = resolve;
  }

  start(): void {
    const admitted = this.#admit();
    if (typeof admitted === "string") return this.#resolve({ kind: "refused", message: admitted });
    this.#ticket = admitted;
    const { wallMs } = this.#limits;
    this.#deadline = setTimeout(() => this.#stop(`The call ran past its limit of ${wallMs} ms.`), wallMs);
    this.#order.signal?.addEventListener("abort", this.#cancel);
  }

  #admit(): Ticket | string {
    const { program, lane = program.id, message, maxOutputBytes, signal } = this.#order;
    if (signal?.aborted) return "The call was cancelled.";
    let text: string;
    try {
      text = JSON.stringify(message);
    } catch (error) {
      return `The input cannot be written as JSON: ${String(error)}`;
    }
    if (text.length > this.#limits.memoryBytes / 2) return "The input is too large for the sandbox's memory.";
    return this.#scheduler.admit(lane, program, { text, maxOutputBytes }, this.#onResult);
  }

  #cancel = () => this.#stop("The call was cancelled.");

  #onResult = ({ state, actions = [] }: StepResult): void => {
    const link = this.#order.link ?? OFFLINE;
    for (const action of actions) {
      if (action.kind === "log") link.log(action.level, action.message);
      else if (action.kind === "abort") this.#requests?.abort(action.id);
      else if (state.kind === "waiting") this.#openRequests().add(action);
      else if (state.kind === "returned")
        link.log("warn", "A request was not sent: the tool returned without awaiting it.");
    }
    if (state.kind === "waiting") this.#wait(state);
    else this.#end(state.kind === "returned" ? parseResult(state.json) : state);
  };

  #wait({ heldBytes, timerMs }: Waiting): void {
    const growth = heldBytes - this.#instanceBytes - (this.#eventBytes.shift() ?? 0);
    this.#instanceBytes = heldBytes;
    if (!this.#scheduler.hold(this.#ticket, growth)) {
      return this.#stop("The calls now running hold all the memory that the sandbox allows them.");
    }
    this.#requests?.startQueued();
    clearTimeout(this.#guestTimer);
    if (timerMs !== undefined) {
      this.#guestTimer = setTimeout(() => this.#deliver({ text: "{}" }), Math.min(timerMs, this.#limits.wallMs));
    } else if (!this.#requests?.isBusy && this.#eventBytes.length === 0) {
      this.#stop("The tool awaits a promise that nothing can settle.");
    }
  }

  #deliver(event: Pick<Resume, "text" | "body">): void {
    this.#eventBytes.push(event.body?.length ?? 0);
    this.#scheduler.resume(this.#ticket, event);
  }

  #openRequests(): Requests {
    this.#requests ??= new Requests({
      send: (request) => (this.#order.link ?? OFFLINE).send(request),
      maxBodyBytes: maxBodyBytes(this.#limits),
      hold: (bytes) => this.#scheduler.hold(this.#ticket, bytes),
      deliver: (event) => this.#deliver(event),
    });
    return this.#requests;
  }

  #stop(message: string): void {
    this.#end({ kind: "stopped", message });
  }

  #end(result: CallResult): void {
    if (this.#ticket.isReleased) return;
    const isInDoubt = this.#requests?.isInDoubt;
    this.#scheduler.release(this.#ticket);
    clearTimeout(this.#deadline);
    clearTimeout(this.#guestTimer);
    this.#order.signal?.removeEventListener("abort", this.#cancel);
    this.#requests?.abortAll();
    if (result.kind === "returned") return this.#resolve(result);
    const isDefinite = result.kind === "threw" && !isInDoubt;
    this.#resolve({ ...result, kind: !this.#ticket.hasBegun ? "refused" : isDefinite ? "threw" : "stopped" });
  }
}

function parseResult(json: string): CallResult {
  try {
    return { kind: "returned", value: JSON.parse(json) };
  } catch {
    return { kind: "stopped", message: "The result is not JSON." };
  }
}
