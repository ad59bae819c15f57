/** What is wrong with a YAML document, or would be read otherwise than its author meant. */

import {
  type Alias,
  type Document,
  isCollection,
  isMap,
  isScalar,
  type Node,
  type Scalar,
  visit,
  type YAMLError,
  type YAMLMap,
} from "yaml";
import { mayBeRounded } from "../../policy/json-limits.ts";

interface Fault {
  offset: number;
  message: string;
}

const INVISIBLE = /^[\s\u200b\u2060]|[\s\u200b\u2060]$/;
const CURLY_QUOTED = /^[“„‘].*[”“’]$/s;

function explain({ message, pos: [offset] }: YAMLError, text: string): Fault {
  const line = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
  if (line.startsWith("```"))
    return { offset, message: "this line is a Markdown fence; remove it, and the one that closes it" };
  if (/[{[].*[^"']\$\{/.test(line)) return { offset, message: 'inside { } or [ ], a variable needs quotes: "${NAME}"' };
  if (/^ *\u00a0|[:-]\u00a0/.test(line)) return { offset, message: "this line has no-break spaces; use plain ones" };
  // The parser's message may end by quoting the text, which may be a secret.
  return { offset, message: message.split(/: |\n/, 1).join() };
}

function doubtAbout({ value, source = "", type }: Scalar): string | undefined {
  if (typeof value === "number") {
    if (!Number.isFinite(value)) return "this is not a finite number; put it in quotes if it is text";
    if (/^[-+]?0\d/.test(source)) return "this number would lose its leading zero; put it in quotes, or drop the zero";
    const isRounded = mayBeRounded(value) || (/^[-+]?\d+$/.test(source) && !Number.isSafeInteger(value));
    return isRounded ? "this number has too many digits to be kept exactly; put it in quotes" : undefined;
  }
  return type === "PLAIN" ? doubtAboutUnquoted(source) : undefined;
}

export function doubtAboutUnquoted(source: string): string | undefined {
  if (CURLY_QUOTED.test(source)) return 'curly quotes would become part of the text; use straight ones (")';
  return INVISIBLE.test(source) ? "there is an invisible character, such as a no-break space; remove it" : undefined;
}

/** The parser's own search for repeats is quadratic, and takes `1` and `"1"` for different keys. */
function faultInKeys({ items }: YAMLMap): [Node, string] | undefined {
  const seen = new Set<string>();
  for (const { key } of items) {
    if (isCollection(key)) return [key, "a key must be plain text; put text that starts with { or [ in quotes"];
    if (!isScalar(key)) continue;
    const name = key.source === "<<" ? key.source : String(key.value);
    if (seen.has(name)) return [key, "this key is given twice; keep one"];
    seen.add(name);
  }
  return undefined;
}

function doubtAboutAlias({ source }: Alias, target: Node | undefined, ancestors: readonly unknown[]) {
  if (!target) return `no anchor &${source} comes before this in its document; put text that starts with * in quotes`;
  return ancestors.includes(target) ? `*${source} is used inside its own anchor` : undefined;
}

export function firstFault(document: Document, text: string): Fault | undefined {
  const [error] = [...document.errors, ...document.warnings];
  if (error) return explain(error, text);
  const anchors = new Map<string, Node>();
  let fault: Fault | undefined;
  function stopAt(node: Node, message: string | undefined) {
    if (message !== undefined) fault = { offset: node.range?.[0] ?? 0, message };
    return fault && visit.BREAK;
  }
  visit(document, {
    Alias: (_key, alias, ancestors) => stopAt(alias, doubtAboutAlias(alias, anchors.get(alias.source), ancestors)),
    Value(_key, node) {
      if (node.anchor) anchors.set(node.anchor, node);
      if (isScalar(node)) return stopAt(node, doubtAbout(node));
      const found = isMap(node) ? faultInKeys(node) : undefined;
      return found && stopAt(...found);
    },
  });
  return fault;
}
