import { posix } from "node:path";

/** Linux opens no longer path, and normalising one can take quadratic time. */
const MAX_LENGTH = 4096;

/** Normalises an absolute path and ends it with a slash, so that a prefix of it is always whole segments. */
export function asFolder(path: unknown): string | undefined {
  if (typeof path !== "string" || !path.startsWith("/") || path.length > MAX_LENGTH) return undefined;
  // A program written in C would stop reading at the NUL, and so open some other path than the one checked.
  return path.includes("\0") ? undefined : posix.normalize(`${path}/`);
}
