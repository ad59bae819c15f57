import { hash } from "node:crypto";

/** Writes JSON data in the one form that RFC 8785 allows, so that equal values have equal digests. */
export function canonicalJson(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  let members = "";
  for (const key of Object.keys(value).sort()) {
    const member: unknown = Reflect.get(value, key);
    if (member !== undefined) members += `${members && ","}${JSON.stringify(key)}:${canonicalJson(member)}`;
  }
  return `{${members}}`;
}

export function sha256(text: string, encoding: "hex" | "base64url"): string {
  return hash("sha256", text, encoding);
}
