/** The tools that a toolset offers at this moment. */

import { RE2JS } from "re2js";
import type { PluginProblem } from "../../plugins/loader/problem.ts";
import type { ToolDescription } from "../../plugins/toolset.ts";
import type { FrozenTool } from "../../policy/frozen-config.ts";
import { toolId } from "../../policy/selector.ts";
import type { Listing, Toolset } from "./kinds/toolsets.ts";
import type { Records } from "./records.ts";

/** In a glob, `*` stands for any run of characters, slashes and dots included, and `?` for any one. */
export function globMatcher(globs: string[]): (name: string) => boolean {
  const literal = new Set(globs.filter((glob) => !/[*?]/.test(glob)));
  const sources = globs
    .filter((glob) => !literal.has(glob))
    .map((glob) => glob.replace(/[^*?]+|./g, (part) => ({ "*": ".*", "?": "." })[part] ?? RE2JS.quote(part)));
  const pattern = sources.length > 0 ? RE2JS.compile(sources.join("|")) : undefined;
  return (name) => literal.has(name) || pattern?.matches(name) === true;
}

/** All that its source describes, before `include`, `exclude` and `effects`. */
export async function describedTools(toolset: Toolset, records: Records): Promise<ToolDescription[]> {
  if (toolset.plugin !== undefined) return records.facilities.plugins.get(toolset.plugin)?.plugin?.tools ?? [];
  if (toolset.tools === undefined) return (await records.attachment<Listing>(toolset.id, "listing"))?.tools ?? [];
  return toolset.tools.map(({ name, description = "", input = { type: "object" }, effect = "write" }) => ({
    name,
    description,
    input,
    effect,
  }));
}

export async function offeredTools(toolset: Toolset, records: Records): Promise<FrozenTool[]> {
  const included = toolset.include ? globMatcher(toolset.include) : () => true;
  const excluded = globMatcher(toolset.exclude ?? []);
  const effects = new Map(Object.entries(toolset.effects ?? {}));
  const patterns = [...effects].map(([glob, effect]) => ({ matches: globMatcher([glob]), effect }));
  return (await describedTools(toolset, records))
    .filter(({ name }) => included(name) && !excluded(name))
    .map(({ name, description, input, effect }) => ({
      id: toolId("workspace", toolset.name, name),
      description,
      input,
      effect: effects.get(name) ?? patterns.find(({ matches }) => matches(name))?.effect ?? effect,
      // A client's tool only opens a wait.
      ...(toolset.kind === "client" && { local: true }),
    }));
}

export function loadError({ id, plugin }: Toolset, { facilities }: Records): PluginProblem | undefined {
  if (plugin !== undefined) {
    const entry = facilities.plugins.get(plugin);
    return entry ? entry.problem : { message: `There is no plugin ${plugin} in the toolsets folder` };
  }
  const message = facilities.listingErrors.get(id);
  return message === undefined ? undefined : { message };
}
