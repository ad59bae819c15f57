import type { OutboundRequest } from "../../../plugins/toolset.ts";
import { type Credential, isMeantFor } from "./credential.ts";
import { OutboundRefusal } from "./refusal.ts";

/** One request in a chain of redirects. */
export interface Hop {
  url: URL;
  method: string;
  /** The caller's, with names in lower case. */
  headers: Record<string, string>;
  body: OutboundRequest["body"];
  credential: Credential | undefined;
}

/** These decide where a request goes, where it ends and whether its answer can be searched for secrets. */
const TRANSPORT_HEADERS = new Set([
  "accept-encoding",
  "connection",
  "content-length",
  "expect",
  "host",
  "keep-alive",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

/** These open a tunnel, or echo the request with its credential. */
const REFUSED_METHODS = new Set(["CONNECT", "TRACE", "TRACK"]);

/** All that another origin may see of the caller's headers, any other of which could hold a key. */
const HARMLESS_HEADER = /^(?:accept|accept-language|content-type|range|user-agent)$/;

export function withHeaders(base: Hop["headers"], added: Record<string, string>): Hop["headers"] {
  const headers = Object.assign({}, base);
  for (const [name, value] of Object.entries(added)) {
    const lowerName = name.toLowerCase();
    if (!TRANSPORT_HEADERS.has(lowerName)) headers[lowerName] = value;
  }
  return headers;
}

function parseUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url === null || (url.protocol !== "https:" && url.protocol !== "http:")) {
    throw new OutboundRefusal(`${JSON.stringify(text)} is not a URL that starts with https:// or http://`, false);
  }
  if (url.username !== "" || url.password !== "") {
    throw new OutboundRefusal(`The URL for ${url.host} holds a user name or password; use a connection`, false);
  }
  return url;
}

export function firstHop(request: OutboundRequest, credential: Credential | undefined): Hop {
  const url = parseUrl(request.url);
  const method = request.method.toUpperCase();
  if (REFUSED_METHODS.has(method)) throw new OutboundRefusal(`The method ${method} is not allowed`, false);
  return {
    url,
    method,
    headers: withHeaders({ "user-agent": "writ" }, request.headers),
    body: request.body,
    credential: credential !== undefined && isMeantFor(credential, url) ? credential : undefined,
  };
}

/** A credential that was dropped never returns, or another host could steer a request that carries it. */
export function nextHop(hop: Hop, status: number, location: string): Hop {
  // A header arrives as Latin-1, and servers write addresses in UTF-8.
  const url = parseUrl(Buffer.from(location, "latin1").toString(), hop.url);
  const stays = url.origin === hop.url.origin || url.origin === `https://${hop.url.host}`;
  const becomesGet = status === 303 ? hop.method !== "HEAD" : status < 303 && hop.method === "POST";
  const headers = Object.entries(hop.headers).filter(
    ([name]) => (stays || HARMLESS_HEADER.test(name)) && !(becomesGet && name.startsWith("content-")),
  );
  return {
    url,
    method: becomesGet ? "GET" : hop.method,
    headers: Object.fromEntries(headers),
    body: becomesGet ? undefined : hop.body,
    credential: stays && hop.credential !== undefined && isMeantFor(hop.credential, url) ? hop.credential : undefined,
  };
}
