import { hash } from "node:crypto";

const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]{0,100}$/;

/** Most strings are short names, which this quotes in a third of the time that `JSON.stringify` takes. */
const quoted = (text: string) => (NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text));

/** Writes JSON data in the one form that RFC 8785 allows, so that equal values have equal digests. */
export function canonicalJson(value: unknown): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  let members = "";
  for (const key of Object.keys(value).sort()) {
    const member: unknown = Reflect.get(value, key);
    if (member !== undefined) members += `${members && ","}${quoted(key)}:${canonicalJson(member)}`;
  }
  return `{${members}}`;
}

export function sha256(text: string, encoding: "hex" | "base64url"): string {
  return hash("sha256", text, encoding);
}
