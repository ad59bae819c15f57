/** Cuts a page from a file, so that it ends on a whole character and fits in what a model is shown. */

import type { FileHandle } from "node:fs/promises";
import { invalid } from "../../errors.ts";

export type Encoding = "utf8" | "base64";

/** The longest character in UTF-8. A page may always be this long, so that reading always moves on. */
export const MIN_PAGE_BYTES = 4;

function decode(bytes: Buffer, encoding: Encoding, isLast: boolean): { content: string; bytes: number } {
  if (encoding === "base64") return { content: bytes.toString("base64"), bytes: bytes.length };
  try {
    const content = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: !isLast });
    return { content, bytes: Buffer.byteLength(content) };
  } catch {
    throw invalid("", 'The bytes at this offset are not UTF-8 text. Start at a nextOffset, or use encoding "base64".');
  }
}

interface Wanted {
  offset: number;
  limit: number;
  encoding: Encoding;
  /** For the content as JSON, in which a byte can take six. */
  roomBytes: number;
}

export async function readPage(file: FileHandle, fileBytes: number, { offset, limit, encoding, roomBytes }: Wanted) {
  if (offset > fileBytes) throw invalid("offset", `is past the end, which is at ${fileBytes}`);
  const wanted = Math.min(fileBytes - offset, limit, Math.max(roomBytes, MIN_PAGE_BYTES));
  const { buffer, bytesRead } = await file.read(Buffer.alloc(wanted), 0, wanted, offset);
  for (let length = bytesRead; ; ) {
    const { content, bytes } = decode(buffer.subarray(0, length), encoding, offset + length === fileBytes);
    const shownBytes = Buffer.byteLength(JSON.stringify(content));
    if (shownBytes <= roomBytes || length <= MIN_PAGE_BYTES) {
      return { content, nextOffset: offset + bytes < fileBytes ? offset + bytes : null };
    }
    length = Math.max(MIN_PAGE_BYTES, Math.floor((length * roomBytes) / shownBytes));
  }
}
