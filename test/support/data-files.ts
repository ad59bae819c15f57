import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The names of the files under a folder that hold this text. */
export function filesHolding(folder: string, text: string): string[] {
  try {
    return readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && entry.name !== "LOCK")
      .filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(text))
      .map(({ name }) => name);
  } catch (error: any) {
    // LevelDB replaces its files whenever it likes, and the text may have moved to one that was not listed.
    if (error.code === "ENOENT" && error.syscall === "open") return filesHolding(folder, text);
    throw error;
  }
}
