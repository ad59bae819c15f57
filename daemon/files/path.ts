import { homedir } from "node:os";
import { resolve } from "node:path";

/** A path from a file or a variable, where no shell has had the chance to expand `~`. */
export function resolvePath(folder: string, path: string): string {
  return resolve(folder, path.replace(/^~(?=\/|$)/, homedir));
}
