/** Answers a visitor. It knows no key, reads no cookie, and reaches nothing but published artifacts. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { unescape } from "node:querystring";
import { pipeline } from "node:stream/promises";
import { turnOnConnection } from "../../api/delivery.ts";
import { WritError } from "../../errors.ts";
import { type Reader, readJson } from "../../store/store.ts";
import { findArtifactAsOf } from "../artifacts/artifacts.ts";
import { openBlob } from "../artifacts/blobs.ts";
import { typeOfPath } from "../artifacts/media-types.ts";
import { type StoredSite, TOKENS } from "./sites.ts";

/**
 * The sandbox gives each page an origin of its own, with no cookies, storage or service worker, so that it shares
 * nothing with another site or with the API, though they have one host. It can load nothing from elsewhere.
 */
const POLICY = [
  "sandbox allow-scripts allow-downloads",
  "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'",
  "form-action 'none'",
  "frame-ancestors 'none'",
];

const HEADERS = new Map([
  ["content-security-policy", POLICY.join("; ")],
  ["x-content-type-options", "nosniff"],
  // The address is the only secret.
  ["referrer-policy", "no-referrer"],
  ["x-robots-tag", "noindex"],
  ["cache-control", "private, no-cache"],
  // To a sandboxed page, even its own modules, fonts and data are from another origin.
  ["access-control-allow-origin", "*"],
]);

async function locate(reader: Reader, url: string) {
  const [, token, rest] = /^\/([\w-]+)(?:\/([^?]*))?(?:\?|$)/.exec(url) ?? [];
  const key = token && (await reader.get(TOKENS + token));
  const site = key ? await readJson<StoredSite>(reader, key) : undefined;
  if (site === undefined) return undefined;
  if (rest === undefined) return { redirect: `./${token}/` };
  const find = (path: string) =>
    findArtifactAsOf(reader, site.owner, site.prefix + unescape(path), site.revision).catch((error: unknown) =>
      error instanceof WritError ? undefined : Promise.reject(error),
    );
  const artifact = await find(rest === "" || rest.endsWith("/") ? `${rest}index.html` : rest);
  if (artifact) return artifact;
  // A relative address holds behind a proxy too.
  return (await find(`${rest}/index.html`)) && { redirect: `./${rest.split("/").at(-1)}/` };
}

export async function serveSite(reader: Reader, blobFolder: string, request: IncomingMessage, reply: ServerResponse) {
  const refuse = (status: number, text: string) =>
    void reply.writeHead(status, { "content-type": "text/plain" }).end(text);
  reply.setHeaders(HEADERS);
  if (request.method !== "GET" && request.method !== "HEAD") {
    reply.setHeader("allow", "GET, HEAD");
    return refuse(405, "A site can only be read.\n");
  }
  const found = await locate(reader, request.url ?? "");
  if (found && "redirect" in found) return void reply.writeHead(302, { location: found.redirect }).end();
  if (found) await turnOnConnection(reply);
  const file = found && (await openBlob(blobFolder, found.sha256));
  if (!found || !file) return refuse(404, "There is no such page.\n");

  const type = typeOfPath(found.path) ?? found.mediaType;
  const etag = `"${found.sha256}"`;
  const unchanged = request.headers["if-none-match"] === etag;
  reply.writeHead(unchanged ? 304 : 200, {
    "content-type": /^text\/[^;]*$/.test(type) ? `${type}; charset=utf-8` : type,
    "content-length": found.bytes,
    etag,
  });
  if (unchanged || request.method === "HEAD") return file.close().then(() => void reply.end());
  // A visitor may leave at any time, and the pipeline then closes both ends.
  await pipeline(file.createReadStream(), reply).catch(() => {});
}
