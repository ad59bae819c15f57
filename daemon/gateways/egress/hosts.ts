const LABEL = "[A-Za-z0-9_](?:[A-Za-z0-9_-]{0,61}[A-Za-z0-9_])?";
const PORT = "[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]";

/** A name, `*.name`, an IPv4 address or a bracketed IPv6 address, with or without `:port`. */
export const HOST_PATTERN = `^((?:\\*\\.)?${LABEL}(?:\\.${LABEL})*|\\[[0-9A-Fa-f:.]+\\])(?::(${PORT}))?$`;

const HOST = new RegExp(HOST_PATTERN);

interface HostEntry {
  /** As a parsed URL spells it. A leading dot stands for any subdomain. */
  name: string;
  port: string | undefined;
}

const parsedLists = new WeakMap<readonly string[], HostEntry[]>();

/** A malformed entry lists nothing. */
function parseEntry(entry: string): HostEntry[] {
  const [, name, port] = HOST.exec(entry) ?? [];
  if (name === undefined) return [];
  if (name.startsWith("*.")) return [{ name: name.slice(1).toLowerCase(), port }];
  const url = URL.parse(`http://${name}`);
  return url === null ? [] : [{ name: url.hostname, port }];
}

export function portOf(url: URL): string {
  return url.port || (url.protocol === "https:" ? "443" : "80");
}

/** The entries that list a URL's host. One without a port lists every port. */
export function entriesFor(hosts: readonly string[], url: URL): HostEntry[] {
  let entries = parsedLists.get(hosts);
  if (entries === undefined) {
    entries = hosts.flatMap(parseEntry);
    parsedLists.set(hosts, entries);
  }
  const { hostname } = url;
  return entries.filter(
    ({ name, port }) =>
      (name.startsWith(".") ? hostname.endsWith(name) : hostname === name) &&
      (port === undefined || port === portOf(url)),
  );
}

export function matchesHost(hosts: readonly string[], url: URL): boolean {
  return entriesFor(hosts, url).length > 0;
}
