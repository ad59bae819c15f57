/** What the main thread and an agent worker may ask of each other. */

import type { Host } from "../actors/host.ts";
import type { Action, ActionOutcome, AdmissionPort, DataPlaneLimits, Evaluate } from "../actors/ports.ts";
import type { SnapshotClaims } from "../policy/snapshot.ts";
import type { KeySet } from "./ed25519.ts";
import type { Opened, Wanted } from "./gateways/credentials.ts";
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
  /** Goes just ahead of the turn's post. */
  offerSnapshot(turnId: string, jws: string): void;
};

/** Each key and then its value, which is far quicker to copy between threads than pairs are. */
export type FlatWrites = (string | null)[];

/** Claims cross from a worker only once it has verified them. */
export type MainServices = Omit<Writer, "stage"> &
  Pick<AdmissionPort, keyof AdmissionPort> & {
    stage(writes: FlatWrites): void;
    run(claims: SnapshotClaims, action: Action): Promise<ActionOutcome>;
    abort(callId: string): void;
    spill(claims: SnapshotClaims, callId: string, text: string): Promise<string | undefined>;
    evaluate: Evaluate;
    credential(wanted: Wanted, refusedToken?: string): Promise<Pick<Opened, "credential" | "renewAtMs">>;
    delta(threadId: string, turnId: string, text: string, offset: number): void;
    reportBug(error: unknown): void;
  };
