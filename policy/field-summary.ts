import { parseAddress, parseHostPattern } from "./host-list.ts";
import { isScalar, type JsonType, type Scalar, scalarType } from "./json-value.ts";
import { type Path, visitFields } from "./path.ts";
import { asFolder } from "./posix-path.ts";
import type { Condition } from "./schemas.ts";

/** What has held for one field in every call so far. A guess that some call broke is `undefined` from then on. */
export interface FieldSummary {
  readonly path: Path;
  type: JsonType | undefined;
  isSubject: boolean;
  /** How often each value came, while they look like an enumeration. */
  counts: Map<Scalar, number> | undefined;
  hosts: Set<string> | undefined;
  /** The segments that all values start with. `null` before the first value. */
  folder: string | null | undefined;
  lowest: number;
  highest: number;
}

const MAX_VALUES = 8;
const MAX_HOSTS = 16;
/** With fewer calls than this for each value, the next call is likely to bring a new one. */
const CALLS_PER_VALUE = 3;
const WORD = /^\S{0,64}$/;
/** Ids and instants are numbers whose past range says nothing of the next one. */
const NOT_A_QUANTITY = /(?:^|_)(?:ids?|number|at|time|timestamp|date|since|until|cursor)$/;

export function startSummary(path: Path): FieldSummary {
  const range = { lowest: Number.POSITIVE_INFINITY, highest: Number.NEGATIVE_INFINITY };
  return { path, type: undefined, isSubject: true, counts: new Map(), hosts: new Set(), folder: null, ...range };
}

/** Gives false once the field has been missing or changed its type, since no condition on it could then hold. */
export function observe(summary: FieldSummary, input: unknown, subject: string | undefined): boolean {
  return !visitFields(input, summary.path.steps, (found, _trail, reached) => {
    if (!reached || found === null || !isScalar(found)) return true;
    summary.type ??= scalarType(found);
    if (summary.type !== scalarType(found)) return true;
    observeValue(summary, found, subject);
    return false;
  });
}

function observeValue(summary: FieldSummary, value: Scalar, subject: string | undefined): void {
  summary.isSubject &&= value === subject;
  if (typeof value === "number") {
    summary.lowest = Math.min(summary.lowest, value);
    summary.highest = Math.max(summary.highest, value);
  }
  summary.counts &&= withValue(summary.counts, value);
  summary.hosts &&= withHost(summary.hosts, value);
  if (summary.folder !== undefined) summary.folder = commonFolder(summary.folder, value);
}

function withValue(counts: Map<Scalar, number>, value: Scalar): Map<Scalar, number> | undefined {
  if (typeof value === "string" && !WORD.test(value)) return undefined;
  counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts.size <= MAX_VALUES ? counts : undefined;
}

function withHost(hosts: Set<string>, value: Scalar): Set<string> | undefined {
  const name = typeof value === "string" ? parseAddress(value)?.name : undefined;
  if (name === undefined) return undefined;
  // A URL may have a host, such as `*.example.com`, that would mean something else in a list.
  if (!hosts.has(name) && parseHostPattern(name)?.name !== name) return undefined;
  return hosts.add(name).size <= MAX_HOSTS ? hosts : undefined;
}

function commonFolder(known: string | null, value: Scalar): string | undefined {
  const folder = asFolder(value);
  if (folder === undefined) return undefined;
  let common = known ?? folder;
  while (!folder.startsWith(common)) common = common.slice(0, common.lastIndexOf("/", common.length - 2) + 1);
  return common === "/" ? undefined : common;
}

/** The conditions that the calls bear out. A lower rank protects more, and is the last to be left out. */
export function conclude(summary: FieldSummary, calls: number): { rank: number; where: Condition[] } | undefined {
  const { counts, hosts, folder, type } = summary;
  const path = summary.path.text;
  const recurs = (distinct: number) => calls >= distinct * CALLS_PER_VALUE;
  if (summary.isSubject) return { rank: 0, where: [{ path, op: "eq", valueFrom: "thread.subject" }] };
  if (!recurs(1)) return undefined;
  if (hosts && recurs(hosts.size)) return { rank: 1, where: [{ path, op: "host", value: [...hosts].sort() }] };
  if (folder) return { rank: 1, where: [{ path, op: "under", value: folder.slice(0, -1) }] };
  if (counts?.size === 1) return { rank: 3, where: [{ path, op: "eq", value: [...counts.keys()][0] }] };
  if (type === "number" && isQuantity(summary.path)) {
    const floor: Condition = { path, op: "gte", value: summary.lowest };
    return { rank: 2, where: [{ path, op: "lte", value: summary.highest }, floor] };
  }
  if (type !== "string" || !counts || !recurs(counts.size) || [...counts.values()].includes(1)) return undefined;
  return { rank: 3, where: [{ path, op: "in", value: [...counts.keys()].map(String).sort() }] };
}

function isQuantity({ steps }: Path): boolean {
  const key = steps.findLast((step) => typeof step === "string") ?? "";
  return !NOT_A_QUANTITY.test(key.replace(/([a-z])-?([A-Z])|-/g, "$1_$2").toLowerCase());
}
