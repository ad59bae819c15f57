import { RE2JS, RE2JSException } from "re2js";

const MAX_PATTERN_LENGTH = 1024;
const MAX_PROGRAM_SIZE = 4096;
/** Matching takes up to the text's length times the pattern's size in steps, and nothing can interrupt it. */
const MAX_STEPS = 2 ** 25;

const TOO_LARGE = { problem: "it is too large; lower its {n} counts" };

export interface Pattern {
  /** The most text that may be matched in one decision. */
  readonly maxCharacters: number;
  matches(text: string): boolean | undefined;
}

export function compilePattern(source: unknown): Pattern | { problem: string } {
  if (typeof source !== "string") return { problem: "it is not a string" };
  if (source.length > MAX_PATTERN_LENGTH) return { problem: `it is longer than ${MAX_PATTERN_LENGTH} characters` };
  if (sizeBound(source) > 4 * MAX_PROGRAM_SIZE) return TOO_LARGE;
  try {
    const expression = RE2JS.compile(source);
    if (expression.programSize() > MAX_PROGRAM_SIZE) return TOO_LARGE;
    let acrossLines: RE2JS | undefined;
    return {
      maxCharacters: Math.floor(MAX_STEPS / expression.programSize()),
      matches(text) {
        if (expression.testExact(text)) return true;
        if (!text.includes("\n")) return false;
        // A dot stops at a line break. That must not be enough to slip past a guard on `.*DROP.*`.
        acrossLines ??= RE2JS.compile(source, RE2JS.DOTALL);
        return acrossLines.testExact(text) ? undefined : false;
      },
    };
  } catch (error) {
    if (error instanceof RE2JSException) return { problem: error.message };
    throw error;
  }
}

/** Compiling writes out every repeat, which can take a second, so the worst patterns are turned away unread. */
function sizeBound(source: string): number {
  let atoms = source.length;
  let groupRepeats = 1;
  for (const [, afterGroup, least, most] of source.matchAll(/(\)|\\E)?\{(\d+)(?:,(\d*))?\}/g)) {
    const count = Math.max(1, Number(most || least));
    if (afterGroup) groupRepeats *= count;
    else atoms += count;
  }
  return atoms * groupRepeats;
}
