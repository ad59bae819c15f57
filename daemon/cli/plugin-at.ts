import { sourcesAt } from "../../plugins/loader/discovery.ts";

/** The entry file of the plugin whose path, less any extension, is this. */
export function pluginAt(base: string): string | undefined {
  return ["", ".ts", ".js", ".mts", ".mjs"].flatMap((extension) => sourcesAt(base + extension))[0]?.entry;
}
