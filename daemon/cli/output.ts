/** All that a command prints passes through here, and so through `safeText`. */

import type { Writable } from "node:stream";
import { styleText } from "node:util";
import type { Environment } from "../files/variables.ts";
import { oneLine, safeText } from "./safe-text.ts";

export type Style = "bold" | "dim" | "green" | "yellow" | "red";
export type Cell = string | number | null | undefined;
export type Stream = Writable & { isTTY?: boolean };

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const SPIN_MS = 120;
const CLEAR_LINE = "\r\u001b[K";

const WIDE = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Emoji_Presentation}]/gu;
const widthOf = (text: string) => text.replace(/\p{M}/gu, "").replace(WIDE, "  ").length;

function aligned(rows: Cell[][]): string[] {
  const texts = rows.map((row) => row.map((cell) => oneLine(String(cell ?? ""))));
  const widths: number[] = [];
  for (const row of texts)
    row.forEach((text, column) => (widths[column] = Math.max(widths[column] ?? 0, widthOf(text))));
  const padded = (text: string, column: number) => text + " ".repeat((widths[column] ?? 0) - widthOf(text));
  return texts.map((row) => row.map(padded).join("  ").trimEnd());
}

export function createOutput(streams: { stdout: Stream; stderr: Stream }, env: Environment) {
  const { stdout, stderr } = streams;
  const isFancy = (stream: Stream) => stream.isTTY === true && env.TERM !== "dumb";
  function send(stream: Stream, text: string, style?: Style, end = ""): void {
    const safe = safeText(text);
    const isStyled = style !== undefined && isFancy(stream) && !env.NO_COLOR;
    stream.write((isStyled ? styleText(style, safe, { validateStream: false }) : safe) + end);
  }
  const print = (text = "", style?: Style) => send(stdout, text, style, "\n");

  return {
    /** A line of the command's result, on stdout. */
    print,
    /** The same with no line break, for text that arrives in pieces. */
    write: (text: string, style?: Style) => send(stdout, text, style),
    /** A line that is no part of the result, on stderr. */
    note: (text: string, style?: Style) => send(stderr, text, style, "\n"),
    printJson: (value: unknown) => print(JSON.stringify(value, null, 2)),

    /** With no headings, it only aligns the rows. */
    table(headings: string[], rows: Cell[][]): void {
      const lines = aligned([headings.map((heading) => heading.toUpperCase()), ...rows]);
      if (headings.length > 0) print(lines[0], "bold");
      if (rows.length > 0) print(lines.slice(1).join("\n"));
    },

    /** Shows a spinner on a terminal while slow work runs. `work` may change its label, and must print nothing. */
    async progress<Result>(label: string, work: (relabel: (label: string) => void) => Promise<Result>) {
      let shown = label;
      let frames = 0;
      const draw = () => stderr.write(`${CLEAR_LINE}${SPINNER[frames++ % SPINNER.length]} ${oneLine(shown, 70)}`);
      const timer = isFancy(stderr) ? setInterval(draw, SPIN_MS) : undefined;
      try {
        return await work((next) => (shown = next));
      } finally {
        clearInterval(timer);
        if (frames > 0) stderr.write(CLEAR_LINE);
      }
    },
  };
}
