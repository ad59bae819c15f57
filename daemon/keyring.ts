/** The daemon's own keys, in files that only it can read: Ed25519 for signatures, and secretbox for connections. */

import { existsSync } from "node:fs";
import { mkdir, open, readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import nacl from "tweetnacl";
import { canonicalJson, sha256 } from "../policy/canonical-json.ts";
import { isWhole, type KeySet } from "./ed25519.ts";
import { messageOf } from "./errors.ts";
import { syncFolder } from "./folders.ts";
import { createLocks } from "./locks.ts";
import { StartError } from "./start-error.ts";
import { commit, type Store } from "./store/store.ts";

export const KEY_FILE = "keyring.json";
const FINGERPRINT_KEY = "keyring";

/** All in base64url. A retired signing key keeps only its public half. */
interface KeyFile {
  secretbox: string;
  signingSeed: string;
  publicKeys: string[];
}

export interface Vault {
  seal(value: unknown): string;
  open<Value>(sealed: string): Value;
}

const encode = (bytes: Uint8Array) => Buffer.from(bytes).toString("base64url");
const decode = (text: string) => Buffer.from(text, "base64url");

function withNewSigningKey({ secretbox, publicKeys }: Omit<KeyFile, "signingSeed">): KeyFile {
  const { secretKey, publicKey } = nacl.sign.keyPair();
  const signingSeed = encode(secretKey.subarray(0, nacl.sign.seedLength));
  return { secretbox, signingSeed, publicKeys: [encode(publicKey), ...publicKeys] };
}

/** The id is the start of the key's RFC 7638 thumbprint. */
function jwkOf(x: string) {
  const key = { crv: "Ed25519", kty: "OKP", x };
  return { ...key, kid: sha256(canonicalJson(key), "base64url").slice(0, 16), alg: "EdDSA", use: "sig" };
}

function keySetOf({ signingSeed, publicKeys }: KeyFile): KeySet {
  const [current = ""] = publicKeys;
  return {
    signingKeyId: jwkOf(current).kid,
    secretKey: Uint8Array.of(...decode(signingSeed), ...decode(current)),
    publicKeys: new Map(publicKeys.map((key) => [jwkOf(key).kid, Uint8Array.from(decode(key))])),
  };
}

async function save(folder: string, keys: KeyFile): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const draft = await open(join(folder, `${KEY_FILE}.new`), "w", 0o600);
  await draft.writeFile(JSON.stringify(keys, null, 2));
  await draft.sync().finally(() => draft.close());
  await rename(join(folder, `${KEY_FILE}.new`), join(folder, KEY_FILE));
  await syncFolder(folder);
}

/** A store remembers its keys, since starting it with others would strand its secrets and its receipts. */
async function load(folder: string, store: Store): Promise<KeyFile> {
  const path = join(folder, KEY_FILE);
  const expected = await store.get(FINGERPRINT_KEY);
  try {
    if (expected === undefined && !existsSync(path)) {
      const secretbox = encode(nacl.randomBytes(nacl.secretbox.keyLength));
      await save(folder, withNewSigningKey({ secretbox, publicKeys: [] }));
    }
    const keys: KeyFile = JSON.parse(await readFile(path, "utf8"));
    if (!isWhole(keySetOf(keys))) throw new Error("the signing key does not match its public key");
    const fingerprint = sha256(keys.secretbox, "hex");
    if (expected === undefined) await commit(store, [[FINGERPRINT_KEY, fingerprint]]);
    else if (expected !== fingerprint) throw new Error("they belong to another data folder");
    return keys;
  } catch (error) {
    const cause = error instanceof SyntaxError ? "the file is damaged" : messageOf(error);
    throw new StartError(`The keys in ${path} cannot be used: ${cause}. Restore them, or correct keysDir.`);
  }
}

function createVault(key: Uint8Array): Vault {
  return {
    seal(value) {
      const nonce = nacl.randomBytes(nacl.secretbox.nonceLength);
      return `${encode(nonce)}.${encode(nacl.secretbox(Buffer.from(JSON.stringify(value)), nonce, key))}`;
    },
    open(sealed) {
      const [nonce = "", box = ""] = sealed.split(".");
      const plain = nacl.secretbox.open(decode(box), decode(nonce), key);
      if (plain === null) throw new Error("A stored secret has been altered, and cannot be read");
      return JSON.parse(Buffer.from(plain).toString());
    },
  };
}

export async function openKeyring(folder: string, store: Store) {
  const exclusive = createLocks();
  let file = await load(folder, store);
  let keySet = keySetOf(file);
  return {
    vault: createVault(decode(file.secretbox)),
    keySet: () => keySet,
    /** The current key comes first. */
    jwks: () => ({ keys: file.publicKeys.map(jwkOf) }),

    /** `announce` must make the new key known to every verifier; only then does it sign anything here. */
    rotate: (announce: (keys: KeySet) => Promise<void>) =>
      exclusive("rotate", async () => {
        const next = withNewSigningKey(file);
        await save(folder, next);
        const nextSet = keySetOf(next);
        [file, keySet] = [next, { ...keySet, publicKeys: nextSet.publicKeys }];
        await announce(nextSet);
        keySet = nextSet;
      }),
  };
}
export type Keyring = Awaited<ReturnType<typeof openKeyring>>;
