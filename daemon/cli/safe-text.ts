/** Text from models, tools and users must not be able to drive the terminal, or to disguise what it shows. */

/** Control characters but tab and newline, and the marks that reorder text or hide it. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u2028-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/** The escapes are JSON's, so JSON that passes through here keeps its value. */
function escaped(character: string): string {
  return character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function safeText(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, escaped);
}

/** For a place where a line break would let the text pass for a line of the command's own. */
export function oneLine(text: string, maxLength = Infinity): string {
  const line = safeText(text).replace(/[\t\n]+/g, " ");
  return line.length > maxLength ? `${line.slice(0, maxLength - 1).toWellFormed()}…` : line;
}

/** A word of a command that someone may paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
