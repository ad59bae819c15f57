import type { Route } from "./operation.ts";

export const PLACEHOLDER = /\{([^{}]*)\}/g;
/** Stands for a placeholder within a segment. No value may hold it. */
const HOLE = "\0";
/** With more paths than this beneath a parameter, it may hold no slash. */
const MAX_LONGER_RIVALS = 32;

interface Branch {
  literal: Map<string, Branch>;
  templated: Map<string, Branch>;
  /** The templates that pass through here, and how many segments each has. */
  beneath: { template: string; segments: string[] }[];
}

/** Works out each template's rivals among all the paths of a document. */
export function createRouter(templates: string[]): (template: string) => Route {
  const newBranch = (): Branch => ({ literal: new Map(), templated: new Map(), beneath: [] });
  const root = newBranch();
  for (const template of templates) {
    const segments = segmentsOf(template);
    let branch = root;
    for (const segment of segments) {
      const children = segment.includes(HOLE) ? branch.templated : branch.literal;
      branch = children.get(segment) ?? newBranch();
      children.set(segment, branch);
      branch.beneath.push({ template, segments });
    }
  }

  return (template) => {
    const own = segmentsOf(template);
    const written = pathOf(template).split("/").filter(Boolean);
    const rivals = new Set<string>();
    const slashes: string[] = [];
    let reached = [root];
    for (const [index, segment] of own.entries()) {
      reached = reached.flatMap((branch) => childrenMatching(branch, segment));
      if (!segment.includes(HOLE)) continue;
      const longer = reached.flatMap((branch) => branch.beneath.filter((other) => other.segments.length > own.length));
      if (longer.length > MAX_LONGER_RIVALS) continue;
      for (const other of longer) rivals.add(other.template);
      slashes.push(...placeholdersOf(written[index] ?? ""));
    }
    for (const other of reached.flatMap((branch) => branch.beneath)) {
      // A path that is no more specific at any parameter loses to this one in every router.
      const narrower = (segment: string, at: number) => segment.includes(HOLE) && !fits(other.segments[at], segment);
      if (other.segments.length === own.length && own.some(narrower)) rivals.add(other.template);
    }
    return { template, ...(rivals.size > 0 && { rivals: [...rivals] }), ...(slashes.length > 0 && { slashes }) };
  };
}

function childrenMatching({ literal, templated }: Branch, segment: string): Branch[] {
  if (segment.includes(HOLE)) return [...literal.values(), ...templated.values()];
  const same = literal.get(segment);
  return [...(same ? [same] : []), ...templated.values()];
}

export function placeholdersOf(template: string): string[] {
  return [...template.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);
}

/**
 * Fills a route with values that are already percent-encoded. Encoding alone is not enough: servers and proxies decode
 * before they route, some of them twice, so each such reading must lead to this operation too.
 */
export function fillRoute({ template, rivals = [], slashes = [] }: Route, values: Map<string, string>): string {
  for (const [name, value] of values) {
    const refuse = (why: string) => new Error(`path.${name} ${why}, so it could reach another operation`);
    if (value === "") throw refuse("is empty");
    for (const reading of decodings(value)) {
      if (/\p{Cc}/u.test(reading)) throw refuse("has a control character");
      if (/[/\\]/.test(reading) && !slashes.includes(name)) throw refuse("has a slash");
    }
  }
  const filled = template.replace(PLACEHOLDER, (_placeholder, name: string) => values.get(name) ?? "");
  const length = segmentsOf(template).length;
  for (const decoded of decodings(pathOf(filled))) {
    for (const reading of [decoded, pathOf(decoded)]) {
      const whole = reading.toLowerCase().split(/[/\\]/).slice(1);
      if (pathOf(template).endsWith("/")) whole.pop();
      // Servlet containers drop what follows a semicolon, and some routers trim spaces.
      const bare = whole.map((segment) => segment.replace(/(?<=.);.*/s, "").trim());
      const cutShort = whole.length < length || (reading !== decoded && !matches(template, whole));
      if (cutShort || bare.some((segment) => /^\.{0,2}$/.test(segment))) {
        throw new Error(`the path ${filled} could be read as a shorter one, and so reach another operation`);
      }
      const rival = rivals.find((other) => matches(other, whole) || matches(other, bare));
      if (rival) throw new Error(`the path ${filled} belongs to another operation, ${rival}`);
    }
  }
  return filled;
}

function decodings(text: string): string[] {
  const decode = (encoded: string) =>
    encoded.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
  const once = decode(text);
  const twice = decode(once);
  return [...new Set([once, twice, decode(twice)])];
}

function pathOf(template: string): string {
  return template.replace(/[?#].*/s, "");
}

/** In lower case, because many routers ignore case. */
function segmentsOf(template: string): string[] {
  return pathOf(template).replace(PLACEHOLDER, HOLE).toLowerCase().split("/").filter(Boolean);
}

function matches(template: string, segments: string[]): boolean {
  const patterns = segmentsOf(template);
  return patterns.length === segments.length && segments.every((segment, index) => fits(patterns[index], segment));
}

/** Whether a segment fits a pattern in which each hole takes one character or more. It never backtracks. */
function fits(pattern: string | undefined, segment: string): boolean {
  const [head = "", ...rest] = pattern?.split(HOLE) ?? [];
  const tail = rest.pop();
  if (tail === undefined) return segment === head;
  let position = head.length;
  for (const piece of rest) {
    const found = segment.indexOf(piece, position + 1);
    if (found === -1) return false;
    position = found + piece.length;
  }
  return segment.startsWith(head) && segment.endsWith(tail) && position < segment.length - tail.length;
}
