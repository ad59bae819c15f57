import { type SigningKey, signJws } from "../policy/jws.ts";

/** Enough of each event's hash to tell which event was the first to be altered. */
export const MARK_LENGTH = 6;

export interface SealClaims {
  turnId: string;
  status: string;
  /** The last event's hash, which covers every event before it and the snapshot. */
  head: string;
  /** The start of each event's hash, in order. */
  marks: string;
}

export function signSeal(claims: SealClaims, key: SigningKey): string {
  return signJws("writ-seal", claims, key);
}
