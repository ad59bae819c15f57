/** Stands in for node:crypto in the bundle. Web Crypto would not do: it is asynchronous, and absent over plain HTTP. */

import { hash as sha256 } from "fast-sha256";

export function hash(_algorithm: "sha256", text: string, encoding: "hex" | "base64url"): string {
  const digest = sha256(new TextEncoder().encode(text));
  if (encoding === "hex") return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return btoa(String.fromCharCode(...digest))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replace("=", "");
}
