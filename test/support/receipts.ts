import { createPublicKey } from "node:crypto";
import { checkWith, type SignatureCheck } from "../../policy/jws.ts";

/** Checks signatures with node:crypto in place of tweetnacl, for tests that verify receipts by the thousand. */
export function quickCheck({ keys }: { keys: any[] }): SignatureCheck {
  return checkWith(new Map(keys.map((key) => [key.kid, createPublicKey({ format: "jwk", key })])));
}
