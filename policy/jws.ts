import { fromBase64url } from "./base64url.ts";
import { show } from "./json-value.ts";

/** The `typ` header keeps a signature made for one purpose from passing for another. */
export type JwsType = "writ-snapshot" | "writ-seal";

export interface SigningKey {
  id: string;
  sign(text: string): Buffer;
}

/** Says whether the Ed25519 key with this id made the signature. */
export type SignatureCheck = (keyId: string, text: string, signature: Uint8Array) => boolean;

const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");

const utf8 = new TextDecoder();

function decode(part: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(utf8.decode(fromBase64url(part))) ?? undefined;
  } catch {
    return undefined;
  }
}

export function signJws(type: JwsType, claims: object, key: SigningKey): string {
  const signed = `${encode({ alg: "EdDSA", typ: type, kid: key.id })}.${encode(claims)}`;
  return `${signed}.${key.sign(signed).toString("base64url")}`;
}

/** Reads a compact JWS's claims without checking its signature. */
export function unverifiedClaims(jws: string): Record<string, unknown> | undefined {
  return decode(jws.split(".")[1] ?? "");
}

export function verifyJws<Claims>(
  type: JwsType,
  jws: string,
  check: SignatureCheck,
): { claims: Claims } | { problem: string } {
  const [encodedHeader = "", encodedClaims = "", signature, ...rest] = jws.split(".");
  const header = decode(encodedHeader);
  if (signature === undefined || rest.length > 0 || header?.alg !== "EdDSA" || header.typ !== type) {
    return { problem: `it is not an EdDSA signature of type ${type}` };
  }
  const keyId = typeof header.kid === "string" ? header.kid : "";
  const bytes = fromBase64url(signature);
  if (bytes === undefined || !check(keyId, `${encodedHeader}.${encodedClaims}`, bytes)) {
    return { problem: `its signature does not hold under a known key (it names ${show(keyId)})` };
  }
  return { claims: decode(encodedClaims) as Claims };
}
