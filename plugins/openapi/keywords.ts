import { asList, type Node, shorten } from "./document.ts";

const MAX_DESCRIPTION_CHARACTERS = 400;
const TYPES = new Set<unknown>(["string", "number", "integer", "boolean", "object", "array", "null"]);
const FORMATS = new Set<unknown>(["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid"]);

const isCount = (value: unknown) => Number.isInteger(value) && Number(value) >= 0;
/** Reading the document may have rounded an integer past 2^53, and a model must not be offered the wrong one. */
const isExact = (value: unknown) => typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER;

/** The keywords that are kept, each only with a value that JSON Schema allows. All others are noise to a model. */
const KEPT: Record<string, (value: unknown) => boolean> = {
  format: (value) => FORMATS.has(value),
  pattern: isPattern,
  minimum: Number.isFinite,
  maximum: Number.isFinite,
  exclusiveMinimum: Number.isFinite,
  exclusiveMaximum: Number.isFinite,
  // A validator divides in floating point, and so would refuse 0.07 as a multiple of 0.01.
  multipleOf: (value) => isCount(value) && value !== 0,
  minLength: isCount,
  maxLength: isCount,
  minItems: isCount,
  maxItems: isCount,
  minProperties: isCount,
  maxProperties: isCount,
  uniqueItems: (value) => value === true,
};

/** The keywords of one OpenAPI schema that hold no other schema, as JSON Schema 2020-12. */
export function plainKeywords(source: Node): Node {
  const schema: Node = {};
  const types = [...new Set([source.type].flat().map((type) => (type === null ? "null" : type)))];
  if (types.length > 0 && types.every((type) => TYPES.has(type))) schema.type = types.length === 1 ? types[0] : types;
  const description = describe(source);
  if (description) schema.description = description;
  for (const keyword in source) {
    const isAllowed = Object.hasOwn(KEPT, keyword) && KEPT[keyword];
    if (!isAllowed) continue;
    const value = source[keyword];
    if (isAllowed(value)) schema[keyword] = value;
    // A quoted bound is still a bound.
    else if (typeof value === "string" && value.trim() && isAllowed(Number(value))) schema[keyword] = Number(value);
  }
  for (const [bound, exclusive] of [
    ["minimum", "exclusiveMinimum"],
    ["maximum", "exclusiveMaximum"],
  ] as const) {
    if (source[exclusive] !== true || !(bound in schema)) continue;
    schema[exclusive] = schema[bound];
    delete schema[bound];
  }
  const choices = asList(source.enum);
  if (choices.length > 0 && choices.every(isExact)) schema.enum = choices.map((value) => literal(value, schema.type));
  if (source.const !== undefined && isExact(source.const)) schema.const = literal(source.const, schema.type);
  return schema;
}

/** Validation fills in a `default`, and a PATCH would then overwrite fields that nobody named. So it is only told. */
function describe(source: Node): string {
  const isTold = source.default !== undefined && isExact(source.default);
  const fallback = isTold ? `Default: ${shorten(JSON.stringify(source.default), 80)}.` : "";
  return `${shorten(source.description ?? source.title, MAX_DESCRIPTION_CHARACTERS)} ${fallback}`.trim();
}

/** Unquoted in YAML, the choices of a string may read as numbers, and then no value would fit. */
function literal(value: unknown, type: unknown): unknown {
  if (type === "string" && (typeof value === "number" || typeof value === "boolean")) return String(value);
  return typeof value === "object" ? JSON.parse(JSON.stringify(value)) : value;
}

/** Documents hold patterns in other languages' dialects. Those are left for the API to enforce. */
export function isPattern(value: unknown): boolean {
  try {
    return typeof value === "string" && new RegExp(value, "u").unicode;
  } catch {
    return false;
  }
}

/** OpenAPI 3.0's `nullable`. */
export function orNull(schema: Node): Node {
  const composed = ["$ref", "allOf", "anyOf", "oneOf", "not", "const"].some((keyword) => keyword in schema);
  if (composed) return { anyOf: [schema, { type: "null" }] };
  if (schema.type) schema.type = [...new Set([schema.type, "null"].flat())];
  if (schema.enum) schema.enum = [...new Set([...asList(schema.enum), null])];
  return schema;
}
