const BYTE_ORDER_MARKS = { efbbbf: "utf-8", fffe: "utf-16le", feff: "utf-16be" };

/** A page must declare its encoding within this many bytes. */
const DECLARATION_BYTES = 1024;

const charsetIn = (text: string) => /charset\s*=\s*["']?([\w.:-]+)/i.exec(text)?.[1];

/** Finds the encoding as a browser does: by the byte order mark, then the header, then the page's own `meta` tag. */
export function decodeText(bytes: Buffer, contentType: string): string {
  const start = bytes.toString("hex", 0, 3);
  const marked = Object.entries(BYTE_ORDER_MARKS).find(([mark]) => start.startsWith(mark))?.[1];
  const meta = /<meta\s[^>]*charset[^>]*/i.exec(bytes.toString("latin1", 0, DECLARATION_BYTES))?.[0] ?? "";
  const declared = /html/i.test(contentType) ? charsetIn(meta) : undefined;
  const decoder = decoderFor(marked ?? charsetIn(contentType) ?? declared);
  // Node 20 reads windows-1252 as Latin-1, losing its quotes and the euro sign, unless it is streaming.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}

function decoderFor(label: string | undefined) {
  try {
    return new TextDecoder(label);
  } catch {
    return new TextDecoder();
  }
}
