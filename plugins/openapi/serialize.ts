import { isRecord } from "../acceptable.ts";
import type { Serialization } from "./operation.ts";

const DELIMITERS: Partial<Record<Serialization["style"], string>> = { spaceDelimited: "%20", pipeDelimited: "%7C" };

/** JSON text. An integer that was rounded on its way here would name some other record, so it is refused. */
export function jsonText(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item === "number" && Math.abs(item) > Number.MAX_SAFE_INTEGER && Math.abs(item) <= 2 ** 64) {
      throw new Error(`${item} is too large to be exact as a number; give it as a string`);
    }
    return item;
  });
}

export function plainText(value: unknown): string {
  return typeof value === "string" ? value : jsonText(value);
}

const encoded = (value: unknown) => encodeURIComponent(plainText(value));

/** A path or header value, in the `simple`, `label` or `matrix` style. */
export function expand({ name, style, explode }: Serialization, value: unknown, place: "path" | "headers"): string {
  const write = place === "path" ? encoded : plainText;
  if (style === "json") return write(jsonText(value));
  const items = isRecord(value)
    ? Object.entries(value).map((entry) => entry.map(write).join(explode ? "=" : ","))
    : [value].flat().map(write);
  if (style === "simple" || items.join("") === "") return items.join(",");
  if (style === "label") return `.${items.join(explode ? "." : ",")}`;
  if (!explode) return `;${encoded(name)}=${items.join(",")}`;
  return items.map((item) => (isRecord(value) ? `;${item}` : `;${encoded(name)}=${item}`)).join("");
}

/** The encoded `name=value` pairs of a query parameter or a form field. */
export function pairs(serialization: Serialization, value: unknown): string[] {
  const { name, style, explode } = serialization;
  if (value === undefined || value === null) return [];
  if (style === "json") return [pair(name, jsonText(value))];
  if (style === "deepObject") return deepPairs(name, value);
  if (typeof value !== "object") return [pair(name, value)];
  if (explode && Array.isArray(value)) return value.map((item) => pair(name, item));
  if (explode) return Object.entries(value).map(([key, item]) => pair(allowedKey(serialization, key), item));
  const items = (Array.isArray(value) ? value : Object.entries(value).flat()).map(encoded);
  const delimiter = DELIMITERS[style] ?? ",";
  if (items.some((item) => item.includes(delimiter))) {
    throw new Error(`an item of ${name} holds "${decodeURIComponent(delimiter)}", which separates its items`);
  }
  return items.length === 0 ? [] : [`${encoded(name)}=${items.join(delimiter)}`];
}

function pair(name: string, value: unknown): string {
  return `${encoded(name)}=${encoded(value)}`;
}

function deepPairs(name: string, value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [pair(name, value ?? "")];
  return Object.entries(value).flatMap(([key, item]) => {
    if (/[[\]]/.test(key)) throw new Error(`a key of ${name} holds a bracket, and so would name another field`);
    return deepPairs(`${name}[${key}]`, item);
  });
}

function allowedKey({ name, keys = { only: [] } }: Serialization, key: string): string {
  // Some frameworks ignore case, read `role[]` as `role`, and turn dots and spaces into underscores.
  const stem = (text: string) =>
    text
      .trim()
      .toLowerCase()
      .replace(/^\[|[[\]].*/gs, "")
      .replace(/[. ]/g, "_");
  if ("only" in keys ? keys.only.includes(key) : !keys.except.map(stem).includes(stem(key))) return key;
  throw new Error(`${name} cannot have the key "${key}", which would be sent as a parameter of its own`);
}
