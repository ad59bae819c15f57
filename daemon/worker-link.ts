/** What the main thread and an agent worker may ask of each other. */

import type { Host } from "../actors/host.ts";
import type { Action, ActionOutcome, AdmissionPort, DataPlaneLimits, Evaluate } from "../actors/ports.ts";
import type { SnapshotClaims } from "../policy/snapshot.ts";
import type { Opened, Wanted } from "./gateways/credentials.ts";
import type { KeySet } from "./keyring.ts";
import type { Writer } from "./store/store.ts";

export interface WorkerSetup {
  limits: DataPlaneLimits;
  keys: KeySet;
  egressAllow: string[];
  blobFolder: string;
  stallMs: number;
  /** Threads that must not run until they are tried. */
  suspects: string[];
  /** Threads whose replies someone is watching as they are written. */
  watched: string[];
}

export type WorkerCommands = Host & {
  setKeys(keys: KeySet): void;
  setWatched(threadId: string, watched: boolean): void;
  forgetCredentials(): void;
};

/** Claims cross from a worker only once it has verified them. */
export type MainServices = Pick<Writer, keyof Writer> &
  Pick<AdmissionPort, keyof AdmissionPort> & {
    run(claims: SnapshotClaims, action: Action): Promise<ActionOutcome>;
    abort(callId: string): void;
    spill(claims: SnapshotClaims, callId: string, text: string): Promise<string | undefined>;
    evaluate: Evaluate;
    credential(wanted: Wanted, refusedToken?: string): Promise<Pick<Opened, "credential" | "renewAtMs">>;
    delta(threadId: string, turnId: string, text: string, offset: number): void;
    reportBug(error: unknown): void;
  };
