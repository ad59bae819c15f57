/** Turns text into the terms that a search matches, in the same way for a memory and for a query. */

/** Scripts that put no space between words, or none before an ending. */
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{scx=${script}}`)
  .join("");
const WORD = "\\p{L}\\p{N}\\p{M}";
const RUNS = new RegExp(`([[${WORD}]&&[${UNSPACED}]]+)|[[${WORD}]--[${UNSPACED}]]+`, "gv");
/** One of these can be a word by itself. */
const WORD_CHARACTER = /[\p{sc=Han}\p{sc=Hangul}]/u;
/** Accents, and the vowel marks that Hebrew and Arabic mostly leave out. */
const OPTIONAL_MARKS = /[\u0300-\u036f\u05b0-\u05bc\u064b-\u0652]/g;
const MAX_TERM_LENGTH = 64;

const fold = (text: string) =>
  text.normalize("NFKD").toLowerCase().replace(OPTIONAL_MARKS, "").replaceAll("ß", "ss").normalize("NFC");

/** Drops the commonest English endings, so that "refund" finds "refunds" and "refunded". */
const stem = (word: string) => word.replace(/(?<=[a-z]{3})(?:ie[sd]|ings?|e[sd]?|(?<!s)s|ys?)$/, "");

export function* termsOf(text: string): Generator<string> {
  for (const [run, unspaced] of fold(text).matchAll(RUNS)) {
    if (unspaced === undefined) {
      yield stem(run.slice(0, MAX_TERM_LENGTH));
      continue;
    }
    // With no dictionary to find the words, each pair of neighbours stands for one.
    let previous = "";
    for (const character of run) {
      if (character === run || WORD_CHARACTER.test(character)) yield character;
      if (previous !== "") yield previous + character;
      previous = character;
    }
  }
}

/** A quick test with no false negatives, since each term is a piece of its text once that is folded. */
export function mayHold(text: string, terms: string[]): boolean {
  const folded = fold(text);
  return terms.some((term) => folded.includes(term));
}

/** A name counts twice: as it is written, and with its camelCase taken apart. */
export const nameText = (name: string) => `${name} ${name.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")}`;

export function valueText(value: unknown): string {
  if (Array.isArray(value)) return value.map(valueText).join(" ");
  if (typeof value !== "object") return typeof value === "string" ? value : JSON.stringify(value);
  return Object.entries(value ?? {})
    .map(([name, field]) => `${nameText(name)} ${valueText(field)}`)
    .join(" ");
}
