import type { Readable } from "node:stream";

interface LineHandlers {
  maxBytes(): number;
  onLine(line: string): void;
  /** Called once for a line that passes the limit. None of that line is kept. */
  onOverflow(maxBytes: number): void;
}

/** Reads lines in bounded memory, which `node:readline` does not. */
export function readLines(stream: Readable, handlers: LineHandlers): void {
  let pieces: Buffer[] | undefined = [];
  let bytes = 0;

  function append(piece: Buffer): void {
    if (!pieces) return;
    pieces.push(piece);
    bytes += piece.length;
    const maxBytes = handlers.maxBytes();
    if (bytes <= maxBytes) return;
    pieces = undefined;
    handlers.onOverflow(maxBytes);
  }

  function finish(): void {
    const line = pieces && Buffer.concat(pieces).toString().trimEnd();
    pieces = [];
    bytes = 0;
    if (line) handlers.onLine(line);
  }

  stream.on("data", (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf("\n"); end !== -1; end = chunk.indexOf("\n", start)) {
      append(chunk.subarray(start, end));
      finish();
      start = end + 1;
    }
    append(chunk.subarray(start));
  });
  stream.on("end", finish);
}
