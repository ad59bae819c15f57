/** Which entries of a toolsets folder are plugins. */

import { type Stats, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

const EXTENSIONS = [".ts", ".js", ".mts", ".mjs"];
const SOURCE_FILE = /^(.+)\.m?[tj]s$/i;
/** Editors' lock files and backups, type declarations, and what is there for the author's own tools. */
const IGNORED = /^[.#~]|~$|\.d\.m?ts$|\.(bak|orig|old|tmp)(\.m?[tj]s)?$|___jb_|^node_modules$/i;

export interface PluginSource {
  name: string;
  entry: string;
  /** Set for a plugin that is a folder. */
  folder?: string;
}

/** Follows links. Whatever cannot be reached counts as missing. */
export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** More than one source means that the folder has several index files. */
export function sourcesAt(path: string): PluginSource[] {
  const fileName = basename(path);
  const stats = statOf(path);
  if (stats?.isDirectory()) {
    const entries = EXTENSIONS.map((extension) => join(path, `index${extension}`));
    return entries.filter((entry) => statOf(entry)?.isFile()).map((entry) => ({ name: fileName, entry, folder: path }));
  }
  const name = SOURCE_FILE.exec(fileName)?.[1];
  return name && stats?.isFile() ? [{ name, entry: path }] : [];
}

/** Takes a path as a person gives it, where `billing/index.ts` means the plugin `billing`. */
export function sourcesNamedBy(path: string): PluginSource[] {
  const absolute = resolve(path);
  const sources = sourcesAt(absolute);
  return sources[0]?.name === "index" && !sources[0].folder ? sourcesAt(dirname(absolute)) : sources;
}

export function isIgnored(fileName: string): boolean {
  return IGNORED.test(fileName);
}

export function shownEntry({ name, entry, folder }: PluginSource): string {
  return join(folder ? name : "", basename(entry));
}
