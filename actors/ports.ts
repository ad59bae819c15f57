/** Everything that the data plane needs from the world. The daemon wires in the real ones, and tests their own. */

import type { DigestedConfig } from "../policy/frozen-config.ts";
import type { SignatureCheck, SigningKey } from "../policy/jws.ts";
import type { SnapshotClaims, VerifiedSnapshot } from "../policy/snapshot.ts";
import type { Cause, Event, EventData } from "./events.ts";
import type { ModelPort } from "./model-port.ts";
import type { StoredThread, StoredTurn, Tally, TurnError, Wait } from "./records.ts";

export interface AgentAddress {
  workspaceId: string;
  agentId: string;
}

export interface ThreadAddress extends AgentAddress {
  threadId: string;
}

export interface QueuedTurn {
  turnId: string;
  seq: number;
}

/** A webhook that a `notify` hook owes. It is committed with the event that caused it. */
export interface Notice {
  id: string;
  /** The hook's position in the frozen configuration. */
  hook: number;
  claims: SnapshotClaims;
  at: string;
  /** What the hook's expressions see besides the turn's context. */
  facts: Record<string, unknown>;
}

/** Store writes that the sender of a command wants in the same batch, such as a cursor that moves. */
export type Rider = readonly (readonly [key: string, value: string | null])[];

/** One atomic change to a thread. */
export interface Change {
  events: Event[];
  thread?: StoredThread;
  /** The agent-bound key that made the thread. */
  keyId?: string;
  turn?: StoredTurn;
  /** The turn left the queue, from this position. */
  dequeuedSeq?: number;
  /** Whether a restart must take this thread up, when that has changed. */
  runnable?: boolean;
  /** The agent's tallies that changed, by UTC date or `total`. */
  tallies?: [span: string, tally: Tally][];
  /** The fingerprint of a call that has just become `unknown`. */
  doubt?: string;
  closedWaits?: Wait[];
  /** The id of a post that answered the active turn's question, and so made no turn of its own. */
  answeredBy?: string;
  notices?: Notice[];
  rider?: Rider;
}

/** Reads see every earlier commit, synced or not. */
export interface JournalPort {
  /** Commits land in the order made, each whole or not at all. */
  commit(address: ThreadAddress, change: Change): void;
  /** Resolves once every earlier commit is on disk. */
  sync(): Promise<void>;
  /** The tallies of the given `YYYY-MM` and the total, and when each doubt arose. It may forget those before `sinceMs`. */
  agent(
    address: AgentAddress,
    month: string,
    sinceMs: number,
  ): Promise<{ tallies: [string, Tally][]; doubts: [string, number][] }>;
  thread(address: ThreadAddress): Promise<{ record: StoredThread; lastSeq: number; queue: QueuedTurn[] } | undefined>;
  turn(address: ThreadAddress, turnId: string): Promise<StoredTurn | undefined>;
  /** The turn that a post made or answered, if its commit landed. */
  posted(address: ThreadAddress, postId: string): Promise<string | undefined>;
  events(address: ThreadAddress, firstSeq: number, lastSeq: number): Promise<Event[]>;
  config(claims: SnapshotClaims): Promise<DigestedConfig | undefined>;
}

/** A suspended agent's turns are cancelled. A held agent's are left as they are, and do not run. */
export type Standing = "active" | "suspended" | "held";

export type AdmissionRequest = Omit<SnapshotClaims, "agentName" | "configSha256" | "iat">;

export interface AdmissionPort {
  standing(address: AgentAddress): Promise<Standing>;
  /** Freezes the agent's configuration as it stands now, and signs it for this turn. */
  admit(request: AdmissionRequest): Promise<{ jws: string } | { error: TurnError }>;
  /** The model's provider has just failed a turn, so the next admissions should prefer another. */
  passOver(workspaceId: string, model: string): void;
}

export interface Action {
  callId: string;
  tool: string;
  input: Record<string, unknown>;
  cause?: Cause;
  /** The most of its output that the model will be shown. */
  shownBytes?: number;
  /** For a local tool: give the outcome if it has already happened, and otherwise do nothing. */
  recallOnly?: boolean;
}

export type ActionOutcome =
  | ({ status: "ok" } & Pick<EventData["tool.returned"], "output" | "images" | "omitted" | "version" | "usage">)
  | ({ status: "error" | "denied" | "interrupted" | "cancelled"; message: string } & Pick<
      EventData["tool.returned"],
      "version" | "usage"
    >)
  | { status: "wait"; kind: Wait["kind"]; message: string; seconds?: number; detail?: Record<string, unknown> };

export interface ActionPort {
  /**
   * Any tool but a local one runs only once every earlier commit is on disk, and the failure of that is the only
   * rejection. A local tool that is run again under the same call id gives its first outcome. It touches only the store,
   * and so is never cut short.
   */
  run(snapshot: VerifiedSnapshot, action: Action, signal: AbortSignal): Promise<ActionOutcome>;
  /** Keeps an output that is too large to show, and gives the artifact's path, if there was room for it. */
  spill(snapshot: VerifiedSnapshot, callId: string, text: string): Promise<string | undefined>;
}

/** Works out a JSONata expression. Never rejects. */
export type Evaluate = (expression: string, data: unknown) => Promise<{ value: unknown } | { error: string }>;

export interface Clock {
  now(): number;
  setTimeout(callback: () => void, delayMs: number): unknown;
  clearTimeout(timer: unknown): void;
}

export interface Ports {
  journal: JournalPort;
  admission: AdmissionPort;
  model: ModelPort;
  action: ActionPort;
  evaluate: Evaluate;
  clock: Clock;
  keys: { check: SignatureCheck; signingKey(): SigningKey };
  /** Passes a reply's text on to whoever is watching the thread, if anyone is. */
  deltas(threadId: string, turnId: string): ((text: string) => void) | undefined;
  /** Reports a bug. The turn that met it fails, and the others go on. */
  reportBug(error: unknown): void;
}

export interface DataPlaneLimits {
  queuedTurnsPerThread: number;
  /** This host's share of the daemon's limit. */
  runningTurns: number;
  shownOutputBytes: number;
  approvalSeconds: number;
}
