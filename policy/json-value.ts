export type Scalar = string | number | boolean | null;
export type JsonType = "string" | "number" | "boolean" | "null" | "array" | "object";

const SHOWN_CHARACTERS = 120;
const SHOWN_ITEMS = 8;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isNumber(value: unknown): value is number {
  return Number.isFinite(value);
}

export function isScalar(value: unknown): value is Scalar {
  return typeof value === "string" || isNumber(value) || typeof value === "boolean" || value === null;
}

export function scalarType(value: Scalar): JsonType {
  if (typeof value === "string") return "string";
  if (typeof value === "number") return "number";
  return value === null ? "null" : "boolean";
}

/** A stand-in for a value of any size that is small, plain JSON, and so fit to be stored with every call. */
export function clip(value: unknown): Scalar | Scalar[] {
  if (!Array.isArray(value)) return clipItem(value);
  const items = value.slice(0, SHOWN_ITEMS).map(clipItem);
  return value.length > SHOWN_ITEMS ? [...items, `… ${value.length - SHOWN_ITEMS} more`] : items;
}

function clipItem(value: unknown): Scalar {
  if (typeof value === "string") {
    return value.length > SHOWN_CHARACTERS ? `${value.slice(0, SHOWN_CHARACTERS).toWellFormed()}…` : value;
  }
  if (isScalar(value)) return value;
  if (typeof value === "number") return `(${value})`;
  return Array.isArray(value) ? "(list)" : `(${typeof value})`;
}

/** Quotes a value for a message. Escaping keeps a model's text from passing for our own, or steering a terminal. */
export function show(value: unknown): string {
  if (value === undefined) return "missing";
  if (isRecord(value)) return "an object";
  return JSON.stringify(clip(value)).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
    return `\\u{${character.codePointAt(0)?.toString(16)}}`;
  });
}
