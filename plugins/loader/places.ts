/** Leads from a position in a bundle back to the line that its author wrote. */

import { SourceMap } from "node:module";
import { PROGRAM_FILE } from "../sandbox/protocol.ts";
import type { Bundle } from "./bundle.ts";
import type { Place } from "./problem.ts";

export interface Frame extends Place {
  functionName?: string;
}

export interface Places {
  /** The frames of a guest's stack trace that lie in the plugin. */
  frames(stack: string): Frame[];
  /** Where a field of the manifest is written, or else the nearest field around it that can be found. */
  ofField(path: string[]): Place | undefined;
}

export function isOwn({ file }: Place): boolean {
  return !file.includes("node_modules/");
}

export function placesIn({ code, sourceMap, shownPath }: Bundle): Places {
  let map: SourceMap | undefined;

  function original(lineIndex: number, columnIndex: number): Place | undefined {
    map ??= new SourceMap(JSON.parse(sourceMap));
    const entry = map.findEntry(lineIndex, columnIndex);
    if (!("originalSource" in entry) || !entry.originalSource) return undefined;
    return { file: shownPath(entry.originalSource), line: entry.originalLine + 1, column: entry.originalColumn + 1 };
  }

  function findKey(key: string, from: number): { offset: number; place: Place } | undefined {
    const literal = key.replace(/\W/g, "\\$&");
    const pattern = new RegExp(`(?<=(?:^|[{,])\\s*(?:async )?)"?${literal}"?(?=\\s*[:(,}])`, "gm");
    pattern.lastIndex = from;
    for (const { index: offset } of code.matchAll(pattern)) {
      const lines = code.slice(0, offset).split("\n");
      const place = original(lines.length - 1, lines.at(-1)?.length ?? 0);
      if (place && isOwn(place)) return { offset, place };
    }
    return undefined;
  }

  return {
    frames: (stack) =>
      [...stack.matchAll(/^\s*at (?:(.*) \()?([^\s(]+):(\d+):(\d+)\)?$/gm)].flatMap(([, name, file, line, column]) => {
        const place = file === PROGRAM_FILE ? original(Number(line) - 1, Number(column) - 1) : undefined;
        return place ? [{ ...place, functionName: name }] : [];
      }),
    ofField(path) {
      let found: ReturnType<typeof findKey>;
      for (const key of path) {
        const next = findKey(key, found ? found.offset + 1 : Math.max(code.lastIndexOf("_default = "), 0));
        if (!next && found) break;
        found = next ?? findKey(key, 0);
      }
      return found?.place;
    },
  };
}
