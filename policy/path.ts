import { isRecord } from "./json-value.ts";
import { MAX_PATH_LENGTH } from "./limits.ts";

/** The step `[*]`. */
export const EACH = Symbol("each item");
/** What reading gives when the way to a field leads through something of the wrong type. */
export const UNREADABLE = Symbol("unreadable");

export type Step = string | number | typeof EACH;

export interface Path {
  /** The one spelling that all ways of writing this path share. */
  readonly text: string;
  readonly root: string;
  readonly steps: readonly Step[];
}

const PLAIN_KEY = /^[^\s.[\]*"\p{Cc}]+$/u;
const STEP = /\.([^\s.[\]*"\p{Cc}]+)|\[(\*|0|[1-9]\d{0,8})\]|\["((?:[^"\\\p{Cc}]|\\["\\])*)"\]/guy;

/** Parses the syntax alone: a root, then any of `.key`, `["odd key"]`, `[0]` and `[*]`. */
export function parsePath(text: unknown): Path | undefined {
  if (typeof text !== "string" || text.length > MAX_PATH_LENGTH) return undefined;
  const root = /^\w+/.exec(text)?.[0];
  if (root === undefined) return undefined;
  const steps: Step[] = [];
  let parsedLength = root.length;
  for (const [whole, key, index, quoted] of text.slice(root.length).matchAll(STEP)) {
    parsedLength += whole.length;
    steps.push(key ?? quoted?.replace(/\\(.)/g, "$1") ?? (index === "*" ? EACH : Number(index)));
  }
  return parsedLength === text.length ? { text: formatPath(root, steps), root, steps } : undefined;
}

export function formatPath(root: string, steps: readonly Step[]): string {
  return root + steps.map(formatStep).join("");
}

function formatStep(step: Step): string {
  if (step === EACH) return "[*]";
  if (typeof step === "number") return `[${step}]`;
  return PLAIN_KEY.test(step) ? `.${step}` : `["${step.replace(/["\\]/g, "\\$&")}"]`;
}

/** Reads own properties only. A list has items and no keys, so its `length` is not a field. */
export function child(parent: unknown, step: string | number): unknown {
  if (parent === undefined || parent === null) return undefined;
  if (typeof step === "number") return Array.isArray(parent) ? parent[step] : UNREADABLE;
  if (!isRecord(parent)) return UNREADABLE;
  return Object.hasOwn(parent, step) ? parent[step] : undefined;
}

/** Calls `visit` for each field that a path reaches, or for the place where it breaks off, until `visit` says to stop. */
export function visitFields(
  value: unknown,
  steps: readonly Step[],
  visit: (found: unknown, trail: readonly Step[], reached: boolean) => boolean,
  trail: Step[] = [],
): boolean {
  const step = steps[trail.length];
  if (step === undefined) return visit(value, trail, true);
  const descend = (next: unknown, taken: Step) => {
    trail.push(taken);
    const stopped = visitFields(next, steps, visit, trail);
    trail.pop();
    return stopped;
  };
  if (step === EACH) return Array.isArray(value) && value.length > 0 ? value.some(descend) : visit(value, trail, false);
  const next = child(value, step);
  return next === UNREADABLE ? visit(value, trail, false) : descend(next, step);
}
