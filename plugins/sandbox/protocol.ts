/** What the main thread and a sandbox thread say to each other. The main thread schedules; the other only computes. */

import type { MessagePort } from "node:worker_threads";

export interface Limits {
  cpuMs: number;
  wallMs: number;
  memoryBytes: number;
}

/** The file name that a program's frames carry in a stack trace. */
export const PROGRAM_FILE = "program.js";

/** The id of the program that runs JSONata. It is Writ's own, so loading it is charged to nobody. */
export const EXPRESSIONS_PROGRAM = "jsonata";

/** A step's place in `marks`. Both threads change it atomically, so they always agree on whether code has run. */
export const Mark = { queued: 0, begun: 1, cancelled: 2 } as const;

export interface ThreadSetup {
  port: MessagePort;
  marks: Int32Array;
  limits: Limits;
  prelude: string;
}

export interface Begin {
  kind: "begin";
  call: number;
  text: string;
  maxOutputBytes: number;
}

/** Tells a waiting call that a timer is due or that a request has ended. */
export interface Resume {
  kind: "resume";
  call: number;
  text: string;
  body?: Uint8Array;
}

/** One entry into the guest, which runs until the call ends or has to wait. */
export type Step = Begin | Resume;

export interface Batch {
  kind: "batch";
  program: string;
  /** Sent only to a thread that does not hold the program. */
  code?: string;
  steps: Step[];
  /** No call begins once the calls that this batch left waiting hold this much. */
  roomBytes: number;
}

export type ThreadCommand = Batch | { kind: "drop"; call: number };

/** A batch is answered for as many steps as fitted in its share of time. */
export type ThreadReply = { kind: "ready" } | { kind: "forgotten" } | { kind: "ran"; results: StepResult[] };

export interface GuestRequest {
  kind: "request";
  id: number;
  url: string;
  method: string;
  headers: Record<string, string>;
  body?: Uint8Array;
}

export type GuestAction =
  GuestRequest | { kind: "abort"; id: number } | { kind: "log"; level: "info" | "warn" | "error"; message: string };

export interface Failure {
  /** `threw`: the code said so. `stopped`: it began and gave no answer. `refused`: it never began. */
  kind: "threw" | "stopped" | "refused";
  message: string;
  stack?: string;
}

export type Ending = { kind: "returned"; json: string } | Failure;

export interface Waiting {
  kind: "waiting";
  heldBytes: number;
  /** How long until the call's next timer, when it has one. */
  timerMs?: number;
}

export interface StepResult {
  state: Ending | Waiting;
  actions?: GuestAction[];
}

export function sizeText(bytes: number): string {
  return bytes >= 2 ** 20 ? `${Number((bytes / 2 ** 20).toFixed(1))} MiB` : `${bytes} bytes`;
}

/** A body has to fit in the guest as bytes, as text and as the value parsed from it. */
export function maxBodyBytes(limits: Limits): number {
  return Math.floor(limits.memoryBytes / 8);
}
