/** Turns a file's bytes into text, whichever editor saved it. */

import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import { messageOf } from "../errors.ts";
import { FileError } from "./file-error.ts";

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder, not a file",
  EACCES: "this user may not read it",
};

/** Windows PowerShell's `>` writes UTF-16, with a byte order mark. */
function encodingOf(bytes: Buffer): string {
  const mark = bytes.toString("hex", 0, 2);
  return mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8";
}

/** The text has no byte order mark, and its lines end in LF. */
export function decodeText(bytes: Buffer, name: string): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  if (text.includes("\0") || (encoding === "utf-8" && !isUtf8(bytes))) {
    const line = text.split("\n").findIndex((line) => line.includes("\0") || line.includes("\ufffd")) + 1;
    throw new FileError(`${name}:${line}: this is not UTF-8 text. Save the file as UTF-8.`);
  }
  return text;
}

export const unreadable = (name: string) => (error: NodeJS.ErrnoException) => {
  throw new FileError(`${name}: ${CAUSES[error.code ?? ""] ?? messageOf(error)}.`);
};

/** `name` is how messages refer to the file. */
export async function readText(path: string, name = path): Promise<string> {
  return decodeText(await readFile(path).catch(unreadable(name)), name);
}
