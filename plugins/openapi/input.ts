import { mediaTypeOf } from "../acceptable.ts";
import { isJsonType } from "./body.ts";
import { asList, asNode, type Node, resolve } from "./document.ts";
import type { Body, Operation, Parameter, Serialization } from "./operation.ts";
import { placeholdersOf } from "./route.ts";
import type { SchemaConverter } from "./schema.ts";

/** Headers that carry identity, choose the destination or frame the request. */
const RESERVED_HEADER =
  /^(authorization|cookie2?|host|accept(-encoding)?|content-(type|length|encoding)|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect|via|forwarded|idempotency-key|proxy-.*|x-forwarded-.*|x-real-ip|x-(original|rewrite)-ur[il]|x-host|x-(http-)?method(-override)?)$/;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const GROUPS = new Map<unknown, Parameter["in"]>([
  ["path", "path"],
  ["query", "query"],
  ["header", "headers"],
]);
/** The styles of each place, its default first. */
const STYLES = {
  path: ["simple", "label", "matrix"],
  query: ["form", "spaceDelimited", "pipeDelimited", "deepObject"],
  headers: ["simple"],
} as const;

interface Reading {
  document: Node;
  schemas: SchemaConverter;
  /** The document's API keys, as `place name` in lower case. They are the connection's to set. */
  credentials: Set<string>;
}

interface Field {
  name: string;
  schema: unknown;
  required: boolean;
}

/** An operation's input schema, and how each part of that input is sent. */
export function readInput(
  reading: Reading,
  { template, method, item, source }: { template: string; method: string; item: Node; source: Node },
): { input: Node } & Pick<Operation, "parameters" | "body" | "keyed"> {
  const declared = declaredParameters(reading.document, template, [item.parameters, source.parameters]);
  const taken = [...declared.keys(), ...reading.credentials]
    .filter((key) => key.startsWith("query "))
    .map((key) => key.slice("query ".length));
  const parameters: Parameter[] = [];
  const groups: Record<Parameter["in"], Field[]> = { path: [], query: [], headers: [] };
  for (const [key, parameter] of declared) {
    const name = String(parameter.name);
    const group = GROUPS.get(parameter.in);
    if (!group || reading.credentials.has(key.toLowerCase())) continue;
    if (
      group === "headers" &&
      (RESERVED_HEADER.test(name.toLowerCase().replaceAll("_", "-")) || !HEADER_NAME.test(name))
    )
      continue;
    const schema = parameter.schema ?? asNode(Object.values(asNode(parameter.content))[0]).schema;
    parameters.push({ in: group, ...serializationOf(reading, group, { ...parameter, name, schema }, taken) });
    const required = group === "path" || parameter.required === true;
    groups[group].push({ name, schema: parameterSchema(reading, schema, parameter.description), required });
  }

  const fields: Field[] = Object.entries(groups)
    .filter(([, members]) => members.length > 0)
    .map(([name, members]) => ({ name, schema: closed(members), required: members.some((field) => field.required) }));
  const sent = method === "GET" || method === "HEAD" ? undefined : readRequestBody(reading, source.requestBody);
  if (sent) fields.push(sent.field);
  const $defs = reading.schemas.finish();
  return {
    input: { ...closed(fields), ...(Object.keys($defs).length > 0 && { $defs }) },
    parameters,
    ...(sent && { body: sent.body }),
    ...(declared.has("header idempotency-key") && { keyed: true }),
  };
}

/** By `place name`. The operation's own replace the path's, and the template decides which path parameters exist. */
function declaredParameters(document: Node, template: string, lists: unknown[]): Map<string, Node> {
  const declared = new Map<string, Node>(
    placeholdersOf(template).map((name) => [`path ${name}`, { name, in: "path", schema: { type: "string" } }]),
  );
  for (const entry of lists.flatMap(asList)) {
    const parameter = resolve(document, entry);
    if (parameter.name === undefined) throw new Error("one of its parameters has no name");
    const key = [parameter.in, parameter.name].join(" ");
    if (parameter.in === "path" && !declared.has(key)) continue;
    declared.set(parameter.in === "header" ? key.toLowerCase() : key, parameter);
  }
  return declared;
}

function parameterSchema({ document, schemas }: Reading, source: unknown, description: unknown): Node {
  const described = { ...asNode(source), ...(description !== undefined && { description }) };
  const resolved = resolve(document, described);
  if (resolved.type !== "integer" || resolved.format !== "int64") return schemas.convert(described);
  // A response gives an integer beyond 2^53 as a string, and the model must be able to hand it back.
  return schemas.convert({ ...resolved, type: ["integer", "string"], pattern: "^-?[0-9]{16,20}$" });
}

function serializationOf(
  { schemas }: Reading,
  group: Parameter["in"],
  { name, content, schema, ...source }: Node & { name: string },
  taken: string[],
): Serialization {
  if (Object.keys(asNode(content)).map(mediaTypeOf).some(isJsonType)) return { name, style: "json", explode: false };
  const style = STYLES[group].find((known) => known === source.style) ?? STYLES[group][0];
  const explode = typeof source.explode === "boolean" ? source.explode : style === "form";
  if (group !== "query" || !explode || style === "deepObject") return { name, style, explode };
  const parts = schemas.partsOf(schema);
  const only = parts.flatMap((part) => Object.keys(asNode(part.properties)));
  const isOpen = (part: Node) => part.additionalProperties ?? (part.type === "object" && only.length === 0);
  if (parts.some(isOpen)) return { name, style, explode, keys: { except: [...taken, "_method"] } };
  return { name, style, explode, ...(only.length > 0 && { keys: { only } }) };
}

function readRequestBody(reading: Reading, source: unknown): { body: Body; field: Field } | undefined {
  const { content, required, description } = resolve(reading.document, source);
  const offered = Object.entries(asNode(content)).map(([type, media]) => ({
    mediaType: type === "*/*" || type === "application/*+json" ? "application/json" : mediaTypeOf(type),
    schema: asNode(media).schema,
    encoding: asNode(asNode(media).encoding),
  }));
  for (const format of ["json", "form", "multipart", "text"] as const) {
    const media = offered.find(({ mediaType }) => formatOf(mediaType) === format);
    if (!media || (format === "multipart" && needsFile(reading, media.schema))) continue;
    const schema = format === "text" ? { type: "string" } : asNode(media.schema);
    const properties = format === "form" ? propertiesOf(reading, schema) : {};
    const fields = Object.entries(format === "form" ? media.encoding : {})
      .map(([name, encoding]): Node & { name: string } => ({ ...asNode(encoding), name, schema: properties[name] }))
      .filter((encoding) => "style" in encoding || "explode" in encoding)
      .map((encoding) => serializationOf(reading, "query", encoding, Object.keys(properties)));
    return {
      body: { format, mediaType: media.mediaType, ...(fields.length > 0 && { fields }) },
      field: { name: "body", schema: reading.schemas.convert({ description, ...schema }), required: required === true },
    };
  }
  if (required !== true || offered.length === 0) return undefined;
  throw new Error(
    `its body (${offered.map(({ mediaType }) => mediaType).join(", ")}) is a file, which a model cannot send`,
  );
}

function formatOf(mediaType: string): Body["format"] | undefined {
  if (isJsonType(mediaType)) return "json";
  if (mediaType === "application/x-www-form-urlencoded") return "form";
  if (mediaType === "multipart/form-data") return "multipart";
  return /^text\/[^*]|[/+-](xml|yaml|ndjson|graphql)$/.test(mediaType) ? "text" : undefined;
}

function propertiesOf({ schemas }: Reading, schema: unknown): Node {
  return Object.fromEntries(schemas.partsOf(schema).flatMap((part) => Object.entries(asNode(part.properties))));
}

function needsFile(reading: Reading, schema: unknown): boolean {
  const properties = propertiesOf(reading, schema);
  const required = reading.schemas.partsOf(schema).flatMap((part) => asList(part.required));
  return required.some((name) => {
    const property = resolve(reading.document, properties[String(name)]);
    const value = property.items ? resolve(reading.document, property.items) : property;
    return value.format === "binary" || value.contentMediaType === "application/octet-stream";
  });
}

function closed(fields: Field[]): Node {
  const required = fields.filter((field) => field.required).map((field) => field.name);
  return {
    type: "object",
    properties: Object.fromEntries(fields.map((field) => [field.name, field.schema])),
    ...(required.length > 0 && { required }),
    additionalProperties: false,
  };
}
