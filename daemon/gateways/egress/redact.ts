import { type Form, formsOf } from "./secret-forms.ts";

export const REDACTED = "[redacted]";

/** Removes secrets from text that comes in pieces. It holds back only an ending that could be the start of one. */
export interface RedactingStream {
  push(piece: string): string;
  /** Gives what was held back. Call it only at a true end: after a break, that may be most of a secret. */
  end(): string;
}

export interface Redactor {
  /** False when there is nothing to remove. */
  readonly active: boolean;
  text(text: string): string;
  /** Covers the strings, numbers and keys of JSON data. */
  value<T>(json: T): T;
  stream(): RedactingStream;
}

const NO_MATCH = -1;
const UNDECIDED = Number.POSITIVE_INFINITY;

/** Gives the end of the form's longest match at `start`, or `UNDECIDED` if the text that is to come could extend one. */
function matchEnd(form: Form, text: string, start: number, moreToCome: boolean): number {
  // There may be several readings at once: `%25` is both an escaped `%` and a plain one before `25`.
  let positions = [start];
  for (const spellings of form) {
    const next: number[] = [];
    for (const position of positions) {
      for (const spelling of spellings) {
        const end = position + spelling.length;
        if (end > text.length) {
          if (moreToCome && spelling.startsWith(text.slice(position))) return UNDECIDED;
        } else if (text.startsWith(spelling, position) && !next.includes(end)) next.push(end);
      }
    }
    if (next.length === 0) return NO_MATCH;
    positions = next;
  }
  return Math.max(...positions);
}

/** How a spelling of several units begins: as an escape, a byte of UTF-8 or the first half of a surrogate pair. */
const SPELLING_START = String.raw`[%\\\x80-\xff\ud800-\udbff]`;

/** Four bytes of UTF-8, each escaped twice for a URL. */
const MAX_SPELLING_LENGTH = 20;

function search(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.exec(text)?.index ?? text.length;
}

const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/**
 * Finds the few places worth a full comparison: where a form's first characters stand, or may once more text comes.
 * A pattern for whole forms would be too large to compile for a secret as long as a private key.
 */
function candidatePattern(forms: Form[]): RegExp {
  const openings = forms.map(([first = [], ...rest]) => {
    const following = rest
      .slice(0, 3)
      .reduceRight((inner, [plain = ""]) => `(?:${literal(plain)}${inner}|\\+|${SPELLING_START}|$)`, "");
    return `(?:${first.map(literal).join("|")})${following}`;
  });
  return new RegExp([...new Set(openings)].join("|"), "g");
}

export function createRedactor(secrets: readonly string[]): Redactor {
  const forms = formsOf(secrets);
  if (forms.length === 0) {
    const stream = { push: (piece: string) => piece, end: () => "" };
    return { active: false, text: (text) => text, value: (json) => json, stream: () => stream };
  }
  const candidates = candidatePattern(forms);
  const spellingStarts = new RegExp(SPELLING_START, "g");

  function scan(input: string, moreToCome: boolean): { clean: string; held: string } {
    let clean = "";
    let copied = 0;
    // The text may also end halfway through the spelling of a form's first character.
    const tail = moreToCome ? input.length - MAX_SPELLING_LENGTH : input.length;
    const next = (from: number) =>
      Math.min(search(candidates, input, from), search(spellingStarts, input, Math.max(from, tail)));
    for (let start = next(0); start < input.length; start = next(Math.max(copied, start + 1))) {
      let end = NO_MATCH;
      for (const form of forms) end = Math.max(end, matchEnd(form, input, start, moreToCome));
      if (end === UNDECIDED) return { clean: clean + input.slice(copied, start), held: input.slice(start) };
      if (end !== NO_MATCH) {
        clean += input.slice(copied, start) + REDACTED;
        copied = end;
      }
    }
    return { clean: clean + input.slice(copied), held: "" };
  }

  const text = (input: string) => scan(input, false).clean;

  function walk(json: unknown): unknown {
    if (typeof json === "string") return text(json);
    if (typeof json === "number") return text(String(json)) === String(json) ? json : REDACTED;
    if (typeof json !== "object" || json === null) return json;
    if (Array.isArray(json)) return json.map(walk);
    return Object.fromEntries(Object.entries(json).map(([key, member]) => [text(key), walk(member)]));
  }

  function stream(): RedactingStream {
    let held = "";
    return {
      push(piece) {
        const scanned = scan(held + piece, true);
        held = scanned.held;
        return scanned.clean;
      },
      end: () => text(held),
    };
  }

  return { active: true, text, value: <T>(json: T) => walk(json) as T, stream };
}
