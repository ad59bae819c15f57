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

  /** esbuild indents its output regularly, so a field of the object is the least indented key of that name in it. */
  function findKey(lines: string[], key: string, from: number, to: number) {
    const literal = key.replace(/\W/g, "\\$&");
    const pattern = new RegExp(`(?<=(?:^|[{,]) *(?:async )?)"?${literal}"?(?= *(?:[:(,}]|$))`);
    const hits = lines.slice(from, to).flatMap((text, offset) => {
      const column = text.search(pattern);
      const place = column < 0 ? undefined : original(from + offset, column);
      return place && isOwn(place) ? [{ place, line: from + offset, indent: indentOf(text) }] : [];
    });
    return hits.sort((left, right) => left.indent - right.indent)[0];
  }

  return {
    frames: (stack) =>
      [...stack.matchAll(/^\s*at (?:(.*) \()?([^\s(]+):(\d+):(\d+)\)?$/gm)].flatMap(([, name, file, line, column]) => {
        const place = file === PROGRAM_FILE ? original(Number(line) - 1, Number(column) - 1) : undefined;
        return place ? [{ ...place, functionName: name }] : [];
      }),
    ofField(path) {
      const lines = code.split("\n");
      let [from, to] = [0, lines.length];
      let place: Place | undefined;
      for (const key of path) {
        const hit = findKey(lines, key, from, to);
        if (!hit) break;
        const end = lines.findIndex((text, line) => line > hit.line && indentOf(text) <= hit.indent);
        [place, from, to] = [hit.place, hit.line, end < 0 ? to : end];
      }
      return place;
    },
  };
}

function indentOf(line: string): number {
  return line.length - line.trimStart().length;
}
