import { compileSchema, type SchemaCheck } from "../actors/json-schema.ts";
import { invalid, messageOf, WritError } from "./errors.ts";

const checks = new WeakMap<object, SchemaCheck>();

/** Fills in defaults, and throws an error that names the field. Each schema is compiled when it is first needed. */
export function validate(schema: object, value: unknown, source: "json" | "query" = "json"): void {
  const check = checks.get(schema) ?? compileSchema(schema, source);
  checks.set(schema, check);
  const problem = check(value);
  if (problem) throw new WritError("invalid", `${problem.path || "The body"} ${problem.message}`, [problem]);
}

/** Refuses a JSON Schema from a user that could not be applied to anything. */
export function checkUserSchema(path: string, schema: object | undefined): void {
  try {
    if (schema) compileSchema(schema);
  } catch (error) {
    throw invalid(path, `is not a usable JSON Schema: ${messageOf(error)}`);
  }
}

export function checkUrl(path: string, text: string | undefined): void {
  if (text === undefined) return;
  const url = URL.parse(text);
  if (url?.protocol !== "http:" && url?.protocol !== "https:") throw invalid(path, "must be an http or https URL");
  if (url.username || url.password) throw invalid(path, "must hold no credentials; put them in a connection");
}

/** Text that becomes part of a key must survive the trip through UTF-8, or two different texts would share one. */
export function checkKeyText(path: string, text: string): void {
  if (!text.isWellFormed() || /[\p{Cc}\u{10ffff}]/u.test(text)) {
    throw invalid(path, "must be well-formed text with no control characters");
  }
}

/** A time with no offset would be read in the daemon's own zone, which the caller may not have meant. */
export function parseInstant(path: string, text: string): Date {
  const [, day] = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)$/i.exec(text) ?? [];
  const instant = new Date(text);
  if (day && !Number.isNaN(instant.getTime()) && new Date(day).toISOString().startsWith(day)) return instant;
  throw invalid(path, "must be a time with its offset, such as 2030-01-31T09:00:00Z");
}

/** What does not exist is at version 0. With no `ifVersion`, any version will do. */
export function checkVersion(thing: string, version = 0, ifVersion = version): void {
  if (ifVersion === version) return;
  throw new WritError("version_mismatch", `${thing} is at version ${version}, not ${ifVersion}. Read it again.`);
}
