import { entriesFor, portOf } from "./hosts.ts";
import { createRedactor, type Redactor } from "./redact.ts";
import { OutboundRefusal } from "./refusal.ts";

/** A connection, ready to attach. It is plain data, so that it can cross threads, and is never changed once made. */
export interface Credential {
  /** Each is `name` or `name:port`. */
  hosts: string[];
  headers: Record<string, string>;
  query: Record<string, string>;
  /** All that must be removed from whatever comes back. */
  secrets: string[];
}

const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/;

/**
 * Says whether a credential is meant for a URL. Whoever picks the URL must not be able to make the secret cross a
 * network unencrypted, so plain HTTP needs loopback, or an entry that names the port.
 */
export function isMeantFor(credential: Credential, url: URL): boolean {
  const entries = entriesFor(credential.hosts, url);
  if (entries.length === 0) return false;
  if (url.protocol === "https:" || LOOPBACK.test(url.hostname)) return true;
  if (entries.some(({ port }) => port !== undefined && !port.endsWith("443"))) return true;
  const remedy = portOf(url).endsWith("443") ? "" : `, or list ${url.hostname}:${portOf(url)} in its hosts`;
  throw new OutboundRefusal(`The connection's secret would reach ${url.host} unencrypted; use https${remedy}`, false);
}

/** Adds the credential's parameters in place of any with their names, and leaves the others spelt as they were. */
export function pathWithQuery(url: URL, query: Credential["query"]): string {
  const added = Object.entries(query).map((pair) => pair.map(encodeURIComponent).join("="));
  if (added.length === 0) return url.pathname + url.search;
  const kept = url.search
    .slice(1)
    .split("&")
    .filter((pair) => [...new URLSearchParams(pair).keys()].some((name) => !Object.hasOwn(query, name)));
  return `${url.pathname}?${[...kept, ...added].join("&")}`;
}

const redactors = new WeakMap<Credential, Redactor>();
const NO_SECRETS = createRedactor([]);

export function redactorOf(credential: Credential | undefined): Redactor {
  if (credential === undefined) return NO_SECRETS;
  let redactor = redactors.get(credential);
  if (redactor === undefined) {
    redactor = createRedactor(credential.secrets);
    redactors.set(credential, redactor);
  }
  return redactor;
}
