/** A YAML or JSON file, read into a value that still knows the line of each of its parts. */

import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments } from "yaml";
import { isRecord } from "../../policy/json-value.ts";
import { type FieldProblem, messageOf } from "../errors.ts";
import { firstFault } from "./faults.ts";
import { FileError } from "./file-error.ts";
import { readText } from "./text.ts";

export interface Source {
  name: string;
  /** What paths in it are relative to. */
  folder: string;
  /** Plain JSON. An empty file gives an empty object. */
  value: unknown;
  /** `FILE:LINE` for a path such as `roles[2].allow`, or for as much of that path as the file has. */
  placeOf(path: string): string;
  /** An error with a line for each problem. */
  refuse(problems: FieldProblem[]): FileError;
}

interface Part {
  document: Document;
  value: unknown;
}

/** Enough for an anchor that every entry of a large file uses, and too few for one that multiplies itself. */
const MAX_ALIASES = 20_000;

/** Under the core schema `on` and `no` are text, whatever version a file declares. `firstFault` finds repeated keys. */
const YAML_OPTIONS = { schema: "core", merge: true, resolveKnownTags: false, uniqueKeys: false, prettyErrors: false };

/** Blanks out the comments that editors allow in JSON, so that every other character keeps its place. */
function withoutComments(json: string): string {
  return json.replace(/"(?:[^"\\\n]|\\.)*"|\/\/.*|\/\*[^]*?(?:\*\/|$)/g, (found) =>
    found.startsWith('"') ? found : found.replace(/./g, " "),
  );
}

/** `$schema` is for editors, and a key that starts with `x-` is a place to define anchors. */
function withoutExtras(value: unknown): unknown {
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([key]) => key !== "$schema" && !key.startsWith("x-")));
}

function offsetIn(document: Document, steps: string[]): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of steps) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const mark = pair?.key ?? node;
    if (!isNode(mark)) break;
    offset = mark.range?.[0] ?? offset;
  }
  return offset;
}

/** Finds the document that a path leads into. A list runs on from one document to the next. */
function offsetOf(parts: Part[], path: string): number {
  const steps = path.split(/[.[\]]/).filter(Boolean);
  const indexAt = Array.isArray(parts[0]?.value) ? 0 : 1;
  let index = Number(steps[indexAt]);
  for (const { document, value } of parts) {
    const member = isRecord(value) ? value[steps[0] ?? ""] : value;
    if (Array.isArray(member) && index >= member.length) index -= member.length;
    else if (Array.isArray(member) && index >= 0) return offsetIn(document, steps.with(indexAt, String(index)));
    else if (member !== undefined && !(member === null && steps.length > 1)) return offsetIn(document, steps);
  }
  return parts[0] ? offsetIn(parts[0].document, steps) : 0;
}

/** Several documents read as one: their lists are joined, and anything else may be given only once. */
function joinParts(parts: Part[], refuseAt: (offset: number, message: string) => FileError): unknown {
  if (parts.length === 1) return parts[0]?.value;
  if (parts.length > 0 && parts.every(({ value }) => Array.isArray(value))) return parts.flatMap(({ value }) => value);
  const joined = new Map<string, unknown>();
  for (const { document, value } of parts) {
    if (!isRecord(value)) throw refuseAt(offsetIn(document, []), "each document must be a mapping of names to values");
    for (const [key, member] of Object.entries(value)) {
      const earlier = joined.get(key) ?? null;
      if (Array.isArray(earlier) && Array.isArray(member)) joined.set(key, [...earlier, ...member]);
      else if (earlier === null) joined.set(key, member);
      else if (member !== null && !isDeepStrictEqual(earlier, member))
        throw refuseAt(offsetIn(document, [key]), `${key} has another value in an earlier document; keep one`);
    }
  }
  return Object.fromEntries(joined);
}

export function parseSource(text: string, name: string, folder = "."): Source {
  const lineCounter = new LineCounter();
  const placeAt = (offset: number) => `${name}:${Math.max(1, lineCounter.linePos(offset).line)}`;
  const refuseAt = (offset: number, message: string) => new FileError(`${placeAt(offset)}: ${message}`);
  const options = { ...YAML_OPTIONS, lineCounter };
  const isJson = /\.jsonc?$/i.test(name) && /^\s*[{[/]/.test(text);
  const documents = parseAllDocuments(isJson ? withoutComments(text) : text, options);

  const parts = documents.flatMap((document): Part[] => {
    const fault = firstFault(document, text);
    if (fault) throw refuseAt(fault.offset, fault.message);
    try {
      // The trip through JSON gives each use of an anchor a copy of its own.
      const value: unknown = JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: MAX_ALIASES })));
      return value === null ? [] : [{ document, value: withoutExtras(value) }];
    } catch (error) {
      throw refuseAt(offsetIn(document, []), messageOf(error).split("\n", 1).join());
    }
  });

  const placeOf = (path: string) => placeAt(offsetOf(parts, path));
  const describe = ({ path, message }: FieldProblem) => [placeOf(path), path, message].filter(Boolean).join(": ");
  const refuse = (problems: FieldProblem[]) => new FileError(problems.map(describe).join("\n"));
  return { name, folder, value: joinParts(parts, refuseAt), placeOf, refuse };
}

/** `name` is how messages refer to the file. */
export async function readSource(path: string, name = path): Promise<Source> {
  return parseSource(await readText(path, name), name, dirname(path));
}

/** Gives the file's lines to an error whose `details` name fields, whether `validate` or the API raised it. */
export function located(source: Source, error: unknown): unknown {
  const details = isRecord(error) ? error.details : undefined;
  const isProblem = (detail: unknown) => isRecord(detail) && typeof detail.path === "string";
  return Array.isArray(details) && details.length > 0 && details.every(isProblem) ? source.refuse(details) : error;
}
