/** What is wrong with a YAML document, or would be read otherwise than its author meant. */

import { type Document, isAlias, isScalar, type Node, type Scalar, visit, type YAMLError } from "yaml";

interface Fault {
  offset: number;
  message: string;
}

const INVISIBLE = /^[\s\u200b\u2060]|[\s\u200b\u2060]$/;
const CURLY_QUOTED = /^[“„‘].*[”“’]$/s;

function explain({ code, message, pos: [offset] }: YAMLError, text: string): Fault {
  const line = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
  if (code === "DUPLICATE_KEY") return { offset, message: "this key is given twice; keep one" };
  if (/[{[].*[^"']\$\{/.test(line)) return { offset, message: 'inside { } or [ ], a variable needs quotes: "${NAME}"' };
  if (/^ *\u00a0/.test(line)) return { offset, message: "this line is indented with no-break spaces; use plain ones" };
  // The parser's message may end by quoting the text, which may be a secret.
  return { offset, message: message.split(/: |\n/, 1).join() };
}

function doubtAbout({ value, source = "", type }: Scalar): string | undefined {
  if (typeof value === "number") {
    if (!Number.isFinite(value)) return "this is not a finite number; put it in quotes if it is text";
    if (/^[-+]?0\d/.test(source)) return "this number would lose its leading zero; put it in quotes, or drop the zero";
    const isRounded = /^[-+]?\d+$/.test(source) && String(Math.abs(value)) !== source.replace(/^[-+]/, "");
    return isRounded ? "this number has too many digits to be kept exactly; put it in quotes" : undefined;
  }
  return type === "PLAIN" ? doubtAboutUnquoted(source) : undefined;
}

export function doubtAboutUnquoted(source: string): string | undefined {
  if (CURLY_QUOTED.test(source)) return 'curly quotes would become part of the text; use straight ones (")';
  return INVISIBLE.test(source) ? "there is an invisible character, such as a no-break space; remove it" : undefined;
}

export function firstFault(document: Document, text: string): Fault | undefined {
  const [error] = [...document.errors, ...document.warnings];
  if (error) return explain(error, text);
  const anchors = new Map<string, Node>();
  let fault: Fault | undefined;
  visit(document, {
    Node(key, node, ancestors) {
      let message = isScalar(node) ? doubtAbout(node) : undefined;
      if (isAlias(node)) {
        const target = anchors.get(node.source);
        if (!target)
          message = `no anchor &${node.source} comes before this in its document; quote text that starts with *`;
        else if (ancestors.includes(target)) message = `*${node.source} is used inside its own anchor`;
      } else if (key === "key" && !isScalar(node))
        message = "a key must be plain text; quote text that starts with { or [";
      else if (node.anchor) anchors.set(node.anchor, node);
      if (message === undefined) return undefined;
      fault = { offset: node.range?.[0] ?? 0, message };
      return visit.BREAK;
    },
  });
  return fault;
}
