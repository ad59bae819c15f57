/**
 * Keeps a folder of plugins loaded. It compares file stamps a few times a second, because change events miss swapped links,
 * folders made later and network mounts.
 */

import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { isIgnored, type PluginSource, sourcesAt, statOf } from "./discovery.ts";
import { loadSource, type Plugin, type PluginProblem } from "./plugin.ts";

const POLL_MS = 400;

interface PluginState {
  /** The last version that loaded. */
  plugin?: Plugin;
  /** What is wrong with the files as they are now. */
  problem?: PluginProblem;
}

export interface PluginFolder {
  get(name: string): PluginState | undefined;
  names(): string[];
  close(): Promise<void>;
}

interface WatchOptions {
  folder: string;
  sandbox: Sandbox;
  /** Called after the first load, whenever a plugin comes or goes, or its version or its problem changes. */
  onChange: (name: string) => void;
}

interface Watched {
  state?: PluginState;
  sources: PluginSource[];
  /** Each path that the last load depended on, as it was before it was read. */
  stamps: Map<string, string>;
  isLoading: boolean;
  wasMissing: boolean;
}

export async function watchPlugins({ folder, sandbox, onChange }: WatchOptions): Promise<PluginFolder> {
  const root = resolve(folder);
  const watched = new Map<string, Watched>();
  let timer: NodeJS.Timeout | undefined;
  const announce = (name: string) => timer && onChange(name);

  function scan(): Promise<void>[] {
    const found = findSources(root);
    if (!found) return [];
    for (const [name, entry] of watched) {
      // Some editors save by moving the old file away first, so one absence is not yet a removal.
      if (!found.has(name) && entry.wasMissing && watched.delete(name)) announce(name);
      entry.wasMissing = !found.has(name);
    }
    return [...found].map(async ([name, sources]) => {
      const entry = watched.get(name) ?? { sources: [], stamps: new Map(), isLoading: false, wasMissing: false };
      watched.set(name, entry);
      if (entry.isLoading || isCurrent(entry, sources)) return;
      if ((await reload(entry, sources, sandbox)) && watched.get(name) === entry) announce(name);
    });
  }

  await Promise.all(scan());
  timer = setInterval(() => void scan(), POLL_MS);
  return {
    get: (name) => watched.get(name)?.state,
    names: () => [...watched].flatMap(([name, { state }]) => (state ? [name] : [])).sort(),
    async close() {
      clearInterval(timer);
      timer = undefined;
    },
  };
}

/** Gives undefined when the folder cannot be read just now, which is no reason to take its plugins away. */
function findSources(root: string): Map<string, PluginSource[]> | undefined {
  const found = new Map<string, PluginSource[]>();
  try {
    const fileNames = statOf(root)?.isDirectory() ? readdirSync(root).filter((name) => !isIgnored(name)) : [];
    for (const source of fileNames.sort().flatMap((fileName) => sourcesAt(join(root, fileName)))) {
      found.set(source.name, [...(found.get(source.name) ?? []), source]);
    }
    return found;
  } catch {
    return undefined;
  }
}

function stampOf(path: string): string {
  const stats = statOf(path);
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : "";
}

function isCurrent({ sources, stamps }: Watched, sourcesNow: PluginSource[]): boolean {
  return isDeepStrictEqual(sources, sourcesNow) && [...stamps].every(([path, stamp]) => stampOf(path) === stamp);
}

/** Answers whether anything changed that others can see. */
async function reload(entry: Watched, sources: PluginSource[], sandbox: Sandbox): Promise<boolean> {
  const [source, ...rivals] = sources;
  if (!source) return false;
  const stamps = new Map<string, string>();
  const onRead = (path: string) => stamps.set(path, stamps.get(path) ?? stampOf(path));
  onRead(source.entry);
  // A missing package may arrive later. npm writes the last of these when it has finished.
  if (source.folder) {
    for (const path of [".", "node_modules", "node_modules/.package-lock.json"]) onRead(join(source.folder, path));
  }
  entry.isLoading = true;
  const loaded = await loadSource(source, rivals, sandbox, onRead);
  const before = entry.state;
  const state: PluginState = "problem" in loaded ? { ...before, ...loaded } : loaded;
  Object.assign(entry, { state, sources, stamps, isLoading: false });
  return before?.plugin?.version !== state.plugin?.version || !isDeepStrictEqual(before?.problem, state.problem);
}
