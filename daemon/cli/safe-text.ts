/** Text from models, tools and users must not be able to drive the terminal, or to disguise what it shows. */

/** Control characters but tab and newline, and the marks that reorder text or hide it. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u2028-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/** Whatever draws nothing, passes for a space, or moves other text. The last two are blank in most fonts. */
export const UNSEEN = /((?:(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]){1,256})/u;

/** The escapes are JSON's, so JSON that passes through here keeps its value. */
export function escaped(run: string): string {
  return run.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function safeText(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, escaped);
}

/** For a place where a line break would let the text pass for a line of the command's own. */
export function oneLine(text: string, maxLength = Infinity): string {
  const line = safeText(text).replace(/[\t\n]+/g, " ");
  return line.length > maxLength ? `${line.slice(0, maxLength - 1).toWellFormed()}…` : line;
}

/** For a value that someone decides on, which must not pass for another. */
export function exactJson(value: unknown): string {
  return (JSON.stringify(value) ?? "").replace(new RegExp(UNSEEN, "gu"), escaped);
}

/** A word of a command that someone may paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
