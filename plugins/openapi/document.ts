import { isRecord, MAX_DOCUMENT_BYTES, messageOf } from "../acceptable.ts";
import type { Link } from "../toolset.ts";
import { readBody } from "./body.ts";

/** An object of the document, of which nothing is known until it is checked. */
export type Node = Record<string, unknown>;

const FETCH_TIMEOUT_MS = 30_000;
const MAX_REFERENCE_HOPS = 32;

/** The document, and the address that it came from, if any. */
export async function loadDocument(spec: string | Node, link: Link): Promise<{ document: Node; url?: string }> {
  if (typeof spec !== "string") return { document: checkVersion(spec) };
  const { text, url } = /^\s*https?:\/\/\S+\s*$/i.test(spec) ? await download(spec.trim(), link) : { text: spec };
  return { document: checkVersion(await parseText(text.replace(/^\uFEFF/, ""))), url };
}

async function download(url: string, link: Link): Promise<{ text: string; url?: string }> {
  try {
    const headers = { accept: "application/json, application/yaml, */*" };
    const reply = await link.send({ url, method: "GET", headers, signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
    const body = await readBody(reply.body, MAX_DOCUMENT_BYTES);
    if (reply.status !== 200) throw new Error(`the server answered HTTP ${reply.status}`);
    return { text: body.toString(), url: reply.url };
  } catch (error) {
    throw new Error(`cannot fetch the OpenAPI document: ${messageOf(error)}`);
  }
}

async function parseText(text: string): Promise<unknown> {
  if (text.includes("\0")) throw new Error("the OpenAPI document is not UTF-8 text; save it as UTF-8");
  try {
    return JSON.parse(text);
  } catch {
    // YAML includes JSON, and its errors name the line.
    const { parseYaml } = await import("./yaml.ts");
    return parseYaml(text.replace(/\r\n?/g, "\n")).catch((error) => {
      const [firstLine] = messageOf(error).split(/:?\n/);
      throw new Error(`the OpenAPI document is not valid JSON or YAML: ${firstLine}`);
    });
  }
}

function checkVersion(document: unknown): Node {
  if (isRecord(document) && "swagger" in document) {
    throw new Error("this is a Swagger 2 document; convert it to OpenAPI 3, for example with swagger2openapi");
  }
  if (!isRecord(document) || !("openapi" in document)) {
    throw new Error('spec is not an OpenAPI document: give one with an "openapi" field, its text, or its http(s) URL');
  }
  // Unquoted in YAML, 3.0 is the number 3.
  if (!/^3(\.[01](\..*)?)?$/.test(String(document.openapi))) {
    throw new Error(`OpenAPI ${String(document.openapi)} is not supported; use a 3.0 or 3.1 document`);
  }
  return document;
}

/** What a `$ref` points to. Nothing outside the document is ever fetched. */
export function lookUp(document: Node, reference: string): unknown {
  if (!reference.startsWith("#/")) {
    throw new Error(`the $ref "${reference}" is not a path within the document; bundle the document into one file`);
  }
  let target: unknown = document;
  for (const step of reference.slice(2).split("/")) {
    const key = decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~");
    if (typeof target !== "object" || target === null || !Object.hasOwn(target, key)) {
      throw new Error(`the $ref "${reference}" points to nothing`);
    }
    target = Reflect.get(target, key);
  }
  return target;
}

/** The object that a value is or refers to, with the fields beside each `$ref` laid over it. */
export function resolve(document: Node, value: unknown): Node {
  let node = asNode(value);
  for (let hops = 0; typeof node.$ref === "string"; hops++) {
    if (hops === MAX_REFERENCE_HOPS) throw new Error(`the $ref "${node.$ref}" leads only back to itself`);
    const { $ref, ...beside } = node;
    node = { ...asNode(lookUp(document, $ref)), ...beside };
  }
  return node;
}

export function asNode(value: unknown): Node {
  return isRecord(value) ? value : {};
}

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Text for a model, which pays for every word of it on every request. */
export function shorten(text: unknown, maxCharacters: number): string {
  const whole = typeof text === "string" ? text.trim() : "";
  return whole.length <= maxCharacters ? whole : `${whole.slice(0, maxCharacters - 1).toWellFormed()}…`;
}
