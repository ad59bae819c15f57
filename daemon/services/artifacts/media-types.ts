import { posix } from "node:path";

export const UNKNOWN_TYPE = "application/octet-stream";

const BY_EXTENSION = new Map(
  Object.entries({
    avif: "image/avif",
    css: "text/css",
    csv: "text/csv",
    gif: "image/gif",
    htm: "text/html",
    html: "text/html",
    ico: "image/x-icon",
    jpeg: "image/jpeg",
    jpg: "image/jpeg",
    js: "text/javascript",
    json: "application/json",
    md: "text/markdown",
    mjs: "text/javascript",
    mp3: "audio/mpeg",
    mp4: "video/mp4",
    pdf: "application/pdf",
    png: "image/png",
    svg: "image/svg+xml",
    txt: "text/plain",
    wasm: "application/wasm",
    webm: "video/webm",
    webp: "image/webp",
    woff: "font/woff",
    woff2: "font/woff2",
    xml: "application/xml",
    zip: "application/zip",
  }),
);

export const typeOfPath = (path: string) => BY_EXTENSION.get(posix.extname(path).slice(1).toLowerCase());

/** The formats that every provider takes, by how their files begin. */
const SIGNATURES = Object.entries({
  "image/png": /^\x89PNG\r\n/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
});

/** Goes by the bytes, because providers refuse an image whose stated type is wrong. */
export function typeOfImage(bytes: Buffer): string | undefined {
  const start = bytes.toString("latin1", 0, 12);
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}
