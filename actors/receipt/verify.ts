/** Checks a receipt with nothing but public keys. It does no I/O, and needs only SHA-256 of Node, so it runs anywhere. */

import { canonicalJson, sha256 } from "../../policy/canonical-json.ts";
import { type SignatureCheck, verifyJws } from "../../policy/jws.ts";
import type { Snapshot, SnapshotClaims } from "../../policy/snapshot.ts";
import type { SealClaims } from "../seal.ts";
import { type CheckedCall, checkCalls } from "./calls.ts";
import { checkChain } from "./chain.ts";
import type { Finding } from "./finding.ts";
import { type Receipt, readKeySet, readReceipt } from "./shape.ts";

export interface Proof {
  turnId: string;
  status: string;
  events: number;
  /** What was signed at admission, or null for a turn that ended before it. */
  claims: SnapshotClaims | null;
  calls: CheckedCall[];
  /** The thread's next admitted turn has this as its `previousSeal`. */
  sealSha256: string;
}

export type Verification = ({ valid: true } & Proof) | ({ valid: false } & Finding);

/** Takes parsed JSON of any shape, and never throws. */
export function verifyReceipt(receipt: unknown, keySet: unknown): Verification {
  const keys = readKeySet(keySet);
  return "problem" in keys ? { valid: false, fault: "unreadable", ...keys } : verifyReceiptWith(receipt, keys.check);
}

export function verifyReceiptWith(receipt: unknown, check: SignatureCheck): Verification {
  const read = readReceipt(receipt);
  if ("problem" in read) return { valid: false, fault: "unreadable", ...read };
  try {
    const outcome = prove(read, check);
    return "problem" in outcome ? { valid: false, ...outcome } : { valid: true, ...outcome };
  } catch {
    // What a signature covers is taken to be well formed, but whoever made the key set could sign anything.
    const problem = "The receipt is signed, but not in a form that this version of Writ can read.";
    return { valid: false, fault: "unreadable", problem };
  }
}

function prove(receipt: Receipt, check: SignatureCheck): Proof | Finding {
  const { events } = receipt;
  const seal = verifyJws<SealClaims>("writ-seal", receipt.seal, check);
  if ("problem" in seal) return { fault: "signature", problem: `The seal cannot be trusted: ${seal.problem}.` };
  const { turnId, status } = seal.claims;
  const broken = checkChain(events, seal.claims);
  if (broken) return broken;
  if (events.at(-1)?.type !== `turn.${status}` || events.some((event) => event.turnId !== turnId)) {
    return { fault: "signature", problem: "The seal names another turn, or another ending, than its events do." };
  }
  const snapshot = checkSnapshot(receipt, turnId, check);
  if (snapshot && "problem" in snapshot) return snapshot;
  if (snapshot === null && events.some(({ data }) => "callId" in data)) {
    return { fault: "decision", problem: "The turn made a call without being admitted." };
  }
  const checked = snapshot ? checkCalls(snapshot, events) : { calls: [] };
  if ("problem" in checked) return checked;
  const sealSha256 = sha256(receipt.seal, "base64url");
  return { turnId, status, events: events.length, claims: snapshot?.claims ?? null, ...checked, sealSha256 };
}

function checkSnapshot(
  { snapshot, events }: Receipt,
  turnId: string,
  check: SignatureCheck,
): Snapshot | Finding | null {
  const started = events.find((event) => event.type === "turn.started");
  if (snapshot?.jws !== started?.data.snapshot) {
    const problem = snapshot ? "is not the one that the turn started with" : "has been left out";
    return { fault: "signature", problem: `The snapshot ${problem}.` };
  }
  if (snapshot === null) return null;
  const signed = verifyJws<SnapshotClaims>("writ-snapshot", snapshot.jws, check);
  if ("problem" in signed) return { fault: "signature", problem: `The snapshot cannot be trusted: ${signed.problem}.` };
  const { claims } = signed;
  if (claims.turnId !== turnId) return { fault: "signature", problem: "The snapshot was signed for another turn." };
  if (sha256(canonicalJson(snapshot.config), "hex") !== claims.configSha256) {
    return { fault: "config", problem: "The configuration was changed: it is not the one that the snapshot signed." };
  }
  return { claims, config: snapshot.config };
}
