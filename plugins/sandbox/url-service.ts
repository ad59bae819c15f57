/** The guest borrows Node's URL parser, so that it reads an address exactly as egress will. */

export const URL_PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;

/** Parses a query, or parses an address and perhaps sets one part of it. An invalid address gives null. */
export function answerUrlQuestion({ query, href, base, part, value }: Record<string, unknown>): unknown {
  if (typeof query === "string") return [...new URLSearchParams(query)];
  const url = URL.parse(String(href), typeof base === "string" ? base : undefined);
  if (!url) return null;
  const settable = URL_PARTS.find((name) => name === part);
  if (settable) Reflect.set(url, settable, value);
  return Object.fromEntries(URL_PARTS.map((name) => [name, url[name]]));
}
