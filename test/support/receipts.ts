import nacl from "tweetnacl";
import { checkWith, type KeySet } from "../../daemon/ed25519.ts";
import type { SignatureCheck } from "../../policy/jws.ts";

/** Checks signatures with libsodium in place of tweetnacl, for tests that verify receipts by the thousand. */
export function quickCheck({ keys }: { keys: any[] }): SignatureCheck {
  return checkWith({ publicKeys: new Map(keys.map(({ kid, x }) => [kid, Buffer.from(x, "base64url")])) });
}

export function keySetNamed(signingKeyId: string, seed = nacl.randomBytes(nacl.sign.seedLength)): KeySet {
  const { secretKey, publicKey } = nacl.sign.keyPair.fromSeed(seed);
  return { signingKeyId, secretKey, publicKeys: new Map([[signingKeyId, publicKey]]) };
}
