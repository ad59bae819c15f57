/** Linux opens no longer path. */
const MAX_LENGTH = 4096;

/** Normalises an absolute path and ends it with a slash, so that a prefix of it is always whole segments. */
export function asFolder(path: unknown): string | undefined {
  if (typeof path !== "string" || !path.startsWith("/") || path.length > MAX_LENGTH) return undefined;
  // A program written in C would stop reading at the NUL, and so open some other path than the one checked.
  if (path.includes("\0")) return undefined;
  // Not node:path, because receipts are checked in browsers too.
  const segments: string[] = [];
  for (const segment of path.split("/")) {
    if (segment === "..") segments.pop();
    else if (segment !== "" && segment !== ".") segments.push(segment);
  }
  return ["", ...segments, ""].join("/");
}
