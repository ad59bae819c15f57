/** Reads a receipt and a key set that anyone may have written. */

import nacl from "tweetnacl";
import { fromBase64url } from "../../policy/base64url.ts";
import type { FrozenConfig } from "../../policy/frozen-config.ts";
import { isRecord, show } from "../../policy/json-value.ts";
import type { SignatureCheck } from "../../policy/jws.ts";
import type { Event } from "../events.ts";

export interface Receipt {
  /** A turn that ended before it was admitted has none. */
  snapshot: { jws: string; config: FrozenConfig } | null;
  events: Event[];
  seal: string;
}

/** Far more than a real receipt needs, and far less than would overflow the stack. */
const MAX_DEPTH = 512;

/** A number too large for a double would be hashed as `null`, and so could stand in for one. */
function isHashable(value: unknown, room = MAX_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return typeof value !== "number" || Number.isFinite(value);
  return room > 0 && Object.values(value).every((member) => isHashable(member, room - 1));
}

const KINDS = {
  "a string": (value: unknown) => typeof value === "string",
  "an integer": Number.isInteger,
  "a list": Array.isArray,
  "an object": isRecord,
  "an object or null": (value: unknown) => value === null || isRecord(value),
};
type Fields = Record<string, keyof typeof KINDS>;

const RECEIPT: Fields = { seal: "a string", events: "a list", snapshot: "an object or null" };
const SNAPSHOT: Fields = { jws: "a string", config: "an object" };
const EVENT: Fields = {
  seq: "an integer",
  turnId: "a string",
  type: "a string",
  at: "a string",
  data: "an object",
  hash: "a string",
};

/** No signature covers a field that is not listed, so a reader must not find one in a receipt that passes. */
function misfit(value: unknown, fields: Fields, name: string): string | undefined {
  if (!isRecord(value)) return `${name} must be an object`;
  for (const [field, kind] of Object.entries(fields)) {
    if (!KINDS[kind](value[field])) return `${name} must have "${field}" as ${kind}`;
  }
  const stray = Object.keys(value).find((field) => !Object.hasOwn(fields, field));
  return stray === undefined ? undefined : `${name} has the field ${show(stray)}, which nothing signed`;
}

export function readReceipt(value: unknown): Receipt | { problem: string } {
  const receipt = value as Receipt;
  const problem =
    misfit(value, RECEIPT, "it") ??
    (receipt.snapshot === null ? undefined : misfit(receipt.snapshot, SNAPSHOT, "its snapshot")) ??
    receipt.events.map((event, index) => misfit(event, EVENT, `event ${index + 1}`)).find(Boolean) ??
    (isHashable(value) ? undefined : "it nests too deeply, or holds a number that is too large");
  return problem === undefined ? receipt : { problem: `This is not a receipt: ${problem}.` };
}

/** Keys of other kinds are passed over, as RFC 7517 asks. */
export function readKeySet(value: unknown): { check: SignatureCheck } | { problem: string } {
  const entries: unknown[] = isRecord(value) && Array.isArray(value.keys) ? value.keys : [];
  const keys = entries.filter(isRecord).flatMap(({ kty, crv, kid, x }) => {
    const bytes = kty === "OKP" && crv === "Ed25519" && typeof x === "string" ? fromBase64url(x) : undefined;
    return bytes?.length === nacl.sign.publicKeyLength ? [{ kid, bytes }] : [];
  });
  if (keys.length === 0) {
    return { problem: "The key set holds no Ed25519 key. Use the reply of GET /v1/signing-keys." };
  }
  return {
    check: (keyId, text, signature) =>
      signature.length === nacl.sign.signatureLength &&
      keys.some(
        ({ kid, bytes }) =>
          kid === keyId && nacl.sign.detached.verify(new TextEncoder().encode(text), signature, bytes),
      ),
  };
}
