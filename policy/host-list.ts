interface Address {
  /** In lower case and Punycode, with no trailing dot. */
  readonly name: string;
  readonly port: number;
}

export interface HostPattern {
  readonly name: string;
  /** Without one, every port is listed. */
  readonly port: number | undefined;
  /** It lists the names below `name`, and not `name` itself. */
  readonly subdomains: boolean;
}

// URL parsers disagree on where the host is when there is a backslash, white space, a second @ or a missing slash.
// The tool may not use the parser that we do, so such a URL has no host that we can vouch for.
const AUTHORITY = /^https?:\/\/(?:[^\s\\/?#@\p{Cc}]{0,1024}@)?[^\s\\/?#@\p{Cc}]{1,300}(?=[/?#]|$)/iu;
const HOST_PATTERN = /^(\*\.)?(\[[\da-f:.]+\]|[^\s\\/?#@:*,]+)(:\d+)?$/i;

export function parseAddress(url: string): Address | undefined {
  const authority = AUTHORITY.exec(url)?.[0];
  const parsed = authority === undefined ? null : URL.parse(authority);
  if (!parsed) return undefined;
  const name = parsed.hostname.replace(/\.$/, "");
  if (name.split(".").includes("")) return undefined;
  return { name, port: Number(parsed.port || (parsed.protocol === "https:" ? 443 : 80)) };
}

export function parseHostPattern(text: unknown): HostPattern | undefined {
  const match = typeof text === "string" ? HOST_PATTERN.exec(text) : null;
  if (!match) return undefined;
  const [, wildcard, name, port = ""] = match;
  const address = parseAddress(`http://${name}${port}`);
  // An IP address has no subdomains, and the parser refuses a name below one.
  if (!address || (wildcard && !parseAddress(`http://below.${name}`))) return undefined;
  return { name: address.name, port: port ? address.port : undefined, subdomains: wildcard !== undefined };
}

/** Gives a test of whether one of these patterns lists all that another does. */
export function listedBy(patterns: readonly HostPattern[]): (inner: HostPattern) => boolean {
  const byName = new Map<string, HostPattern[]>();
  for (const pattern of patterns) byName.set(pattern.name, [...(byName.get(pattern.name) ?? []), pattern]);
  return ({ name, port, subdomains }) => {
    // No listed name holds a space, so this one stands for every subdomain.
    const address = { name: subdomains ? ` .${name}` : name, port };
    for (let parent = name; parent !== ""; parent = parent.replace(/^[^.]*\.?/, "")) {
      if (byName.get(parent)?.some((pattern) => listsAddress(pattern, address))) return true;
    }
    return false;
  };
}

export function listsAddress(pattern: HostPattern, { name, port }: Pick<HostPattern, "name" | "port">): boolean {
  if (pattern.port !== undefined && pattern.port !== port) return false;
  return pattern.subdomains ? name.endsWith(`.${pattern.name}`) : name === pattern.name;
}
