/** Signs and checks through libsodium, which takes half the time that node:crypto does. */

import sodium from "sodium-native";
import type { SignatureCheck, SigningKey } from "../policy/jws.ts";

/** Plain bytes, so that it can be sent to a worker. */
export interface KeySet {
  signingKeyId: string;
  /** The seed, and then the public key. */
  secretKey: Uint8Array;
  publicKeys: ReadonlyMap<string, Uint8Array>;
}

// Its published types ask for a Buffer where it takes any byte array.
const asBuffer = (bytes: Uint8Array) => bytes as Buffer;

/** Says whether the secret key's second half is the public key of its first. Any other would sign what nothing verifies. */
export function isWhole({ secretKey }: KeySet): boolean {
  const derived = Buffer.alloc(sodium.crypto_sign_SECRETKEYBYTES);
  if (secretKey.length !== derived.length) return false;
  const seed = asBuffer(secretKey.subarray(0, sodium.crypto_sign_SEEDBYTES));
  sodium.crypto_sign_seed_keypair(Buffer.alloc(sodium.crypto_sign_PUBLICKEYBYTES), derived, seed);
  return derived.equals(secretKey);
}

export function signingKeyIn({ signingKeyId, secretKey }: KeySet): SigningKey {
  return {
    id: signingKeyId,
    sign(text) {
      const signature = Buffer.allocUnsafe(sodium.crypto_sign_BYTES);
      sodium.crypto_sign_detached(signature, Buffer.from(text), asBuffer(secretKey));
      return signature;
    },
  };
}

export function checkWith({ publicKeys }: Pick<KeySet, "publicKeys">): SignatureCheck {
  return (keyId, text, signature) => {
    const key = publicKeys.get(keyId);
    // sodium-native ignores whatever follows a signature, and throws at one that is short.
    if (key === undefined || signature.length !== sodium.crypto_sign_BYTES) return false;
    return sodium.crypto_sign_verify_detached(asBuffer(signature), Buffer.from(text), asBuffer(key));
  };
}
