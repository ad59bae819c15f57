import { createHash } from "node:crypto";
import { setImmediate as nextTick } from "node:timers/promises";
import { isRecord, isToolName, mediaTypeOf, messageOf } from "../acceptable.ts";
import type { Effect, Link } from "../toolset.ts";
import { isJsonType } from "./body.ts";
import { asList, asNode, loadDocument, type Node, resolve, shorten } from "./document.ts";
import { readInput } from "./input.ts";
import type { OpenApiTool } from "./operation.ts";
import { createRouter, PLACEHOLDER } from "./route.ts";
import { SchemaConverter } from "./schema.ts";

const EFFECTS: Record<string, Effect> = {
  get: "read",
  head: "read",
  options: "read",
  put: "idempotent",
  delete: "idempotent",
  post: "write",
  patch: "write",
  trace: "write",
};
const MAX_DESCRIPTION_CHARACTERS = 1024;
const MAX_OPERATIONS = 10_000;
/** Each tool repeats the schemas that it shares with others, so the tools can be far larger than the document. */
const MAX_TOOLS_CHARACTERS = 64 * 1024 * 1024;
const MAX_VISITED_SCHEMAS = 2_000_000;
const SLICE_MS = 10;

interface Found {
  template: string;
  method: string;
  effect: Effect;
  item: Node;
  source: Node;
}

/** Turns an OpenAPI 3.0 or 3.1 document into tools. An operation that cannot be used is left out, with a warning. */
export async function readOpenApi(
  source: { spec: string | Record<string, unknown>; baseUrl?: string },
  link: Link,
): Promise<{ baseUrl: string; tools: OpenApiTool[]; warnings: string[] }> {
  const { document, url } = await loadDocument(source.spec, link);
  const warnings: string[] = [];
  const paths = Object.entries(asNode(document.paths)).filter(([template]) => !template.startsWith("x-"));
  const found = findOperations(document, paths, warnings);
  const serversOf = (operation?: Found) =>
    [operation?.source, operation?.item].map((node) => node?.servers).find((servers) => asList(servers).length > 0);
  const baseUrl =
    source.baseUrl === undefined
      ? serverUrl(asList(document.servers).length > 0 ? document.servers : serversOf(found[0]), url)
      : checkBaseUrl(source.baseUrl);
  const routeOf = createRouter(paths.map(([template]) => template));
  const nameOf = createNamer(found);
  const credentials = credentialsOf(document);

  const tools: OpenApiTool[] = [];
  const spent = { characters: 0, schemas: 0, sliceEndsAt: 0 };
  for (const operation of found) {
    if (performance.now() > spent.sliceEndsAt) spent.sliceEndsAt = (await nextTick(SLICE_MS)) + performance.now();
    const { method, template, effect } = operation;
    const schemas = new SchemaConverter(document);
    try {
      const { input, ...sending } = readInput({ document, schemas, credentials }, operation);
      const servers = source.baseUrl === undefined && serversOf(operation);
      const own = servers ? serverUrl(servers, url) : baseUrl;
      const call = { method, route: routeOf(template), ...sending, ...acceptOf(document, operation.source) };
      const description = describe(operation);
      const name = nameOf(operation);
      const tool = { name, description, input, effect, operation: own === baseUrl ? call : { ...call, baseUrl: own } };
      spent.characters += JSON.stringify(tool).length;
      tools.push(tool);
    } catch (error) {
      warnings.push(`${method} ${template} is left out: ${messageOf(error)}`);
    }
    spent.schemas += schemas.visited;
    if (spent.characters > MAX_TOOLS_CHARACTERS || spent.schemas > MAX_VISITED_SCHEMAS) {
      throw new Error("the document's tools come to over 64 MiB or 2 million schemas; keep only the paths in use");
    }
  }
  if (tools.length === 0)
    throw new Error(["the OpenAPI document has no usable operation", ...warnings.slice(0, 3)].join("; "));
  return { baseUrl, tools, warnings };
}

function findOperations(document: Node, paths: [string, unknown][], warnings: string[]): Found[] {
  const found: Found[] = [];
  for (const [path, value] of paths) {
    try {
      if (!path.startsWith("/")) throw new Error('a path must start with "/"');
      const item = resolve(document, value);
      // Some documents tell apart the operations of one path by a fragment, which is never sent.
      const template = path.replace(/#.*/s, "");
      for (const [method, effect] of Object.entries(EFFECTS)) {
        const source = item[method];
        if (isRecord(source)) found.push({ template, method: method.toUpperCase(), effect, item, source });
      }
    } catch (error) {
      warnings.push(`${path} is left out: ${messageOf(error)}`);
    }
  }
  if (found.length <= MAX_OPERATIONS) return found;
  throw new Error(`the document has over ${MAX_OPERATIONS} operations; keep only the paths in use`);
}

/** Roles name tools, so a name must never pass to another operation when the document is reordered or grows. */
function createNamer(found: Found[]): (operation: Found) => string {
  const wanted = ({ source: { operationId }, method, template }: Found) => {
    if (isToolName(operationId)) return operationId;
    const text =
      typeof operationId === "string" && /\w/.test(operationId) ? operationId : method.toLowerCase() + template;
    return (text.match(/[A-Za-z0-9]+/g) ?? []).join("_").slice(0, 128);
  };
  const counts = new Map<string, number>();
  for (const name of found.map(wanted)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const given = new Set<string>();
  return (operation) => {
    let name = wanted(operation);
    if (counts.get(name) !== 1) {
      const digest = createHash("sha256").update(`${operation.method} ${operation.template}`).digest("hex");
      name = `${name.slice(0, 119)}_${digest.slice(0, 8)}`;
    }
    if (given.has(name)) throw new Error(`another operation has the name ${name}; give it an operationId of its own`);
    given.add(name);
    return name;
  };
}

function describe({ source, item, method, template }: Found): string {
  const texts = [source.summary ?? item.summary, source.description].map((text) => shorten(text, Infinity));
  const text = [...new Set(texts)].filter(Boolean).join("\n\n") || `${method} ${template}`;
  return shorten(source.deprecated === true ? `Deprecated. ${text}` : text, MAX_DESCRIPTION_CHARACTERS);
}

/** Asks for JSON where it is offered. Responses are otherwise unused, so a broken one costs no tool. */
function acceptOf(document: Node, source: Node): { accept?: string } {
  try {
    const accept = Object.entries(asNode(source.responses))
      .filter(([status]) => status.startsWith("2"))
      .flatMap(([, response]) => Object.keys(asNode(resolve(document, response).content)))
      .find((type) => isJsonType(mediaTypeOf(type)));
    return accept ? { accept } : {};
  } catch {
    return {};
  }
}

function credentialsOf(document: Node): Set<string> {
  const schemes = Object.values(asNode(asNode(document.components).securitySchemes)).map(asNode);
  const keys = schemes.filter((scheme) => scheme.type === "apiKey");
  return new Set(keys.map((scheme) => [scheme.in, scheme.name].join(" ").toLowerCase()));
}

/** The first server, with its variables at their defaults. A relative one is relative to the document's own address. */
function serverUrl(servers: unknown, documentUrl: string | undefined): string {
  const server = asNode(asList(servers)[0]);
  const written = typeof server.url === "string" ? server.url : "/";
  const url = written.replace(PLACEHOLDER, (_placeholder, name: string) => {
    const value = asNode(asNode(server.variables)[name]).default;
    if (typeof value === "string" || typeof value === "number") return String(value);
    throw new Error(`the server variable {${name}} has no default; set baseUrl`);
  });
  if (!URL.canParse(url, documentUrl)) throw new Error("the document names no absolute server URL; set baseUrl");
  return checkBaseUrl(new URL(url, documentUrl).href);
}

function checkBaseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    throw new Error("the base URL must be http(s), with no password, query or fragment; set baseUrl");
  }
  return url.href.replace(/\/$/, "");
}
