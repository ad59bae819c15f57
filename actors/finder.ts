/** Two tools that stand in for a long list. They see only the snapshot's tools. */

import MiniSearch from "minisearch";
import type { FrozenConfig, FrozenTool } from "../policy/frozen-config.ts";
import { shortName } from "../policy/tool-names.ts";

export const MAX_LISTED_TOOLS = 64;

export const FINDER: FrozenTool = {
  id: "tool:builtin:tools.find",
  description:
    "Search the tools that you may use, by name or by what they do. Gives each match with its input schema. " +
    "An empty query lists the namespaces. Run a match with tools__call.",
  input: {
    type: "object",
    properties: {
      query: { type: "string", maxLength: 500 },
      limit: { type: "integer", minimum: 1, maximum: 20, default: 5 },
    },
    required: ["query"],
    additionalProperties: false,
  },
  effect: "read",
  local: true,
};

export const CALLER: FrozenTool = {
  id: "tool:builtin:tools.call",
  description: "Run a tool that tools__find gave you, with an input that fits its schema.",
  input: {
    type: "object",
    properties: { tool: { type: "string" }, input: { type: "object", default: {} } },
    required: ["tool"],
    additionalProperties: false,
  },
  effect: "read",
  local: true,
};

const indexes = new WeakMap<FrozenConfig, MiniSearch>();

const words = (text: string) => text.replace(/([a-z])([A-Z])/g, "$1 $2").split(/[^\p{L}\p{N}]+/u);

const FILLER = new Set(["", "a", "an", "the", "of", "on", "in", "to", "for"]);

/** "Create an issue" is to find `issues/create`. */
function termOf(word: string): string | undefined {
  const lower = word.toLowerCase();
  return FILLER.has(lower) ? undefined : lower.replace(/(?<=..[^s])s$/, "");
}

/** A description's first line says what the tool is for. The rest tends to mention other tools. */
function entryOf({ id: toolId, description }: FrozenTool, id: number) {
  const text = description.slice(0, 500);
  return { id, name: shortName(toolId), summary: text.split("\n", 1)[0], text };
}

function indexOf(config: FrozenConfig): MiniSearch {
  let index = indexes.get(config);
  if (index === undefined) {
    index = new MiniSearch({ fields: ["name", "summary", "text"], tokenize: words, processTerm: termOf });
    index.addAll(config.tools.map(entryOf));
    indexes.set(config, index);
  }
  return index;
}

export function findTools(config: FrozenConfig, input: Record<string, unknown>): unknown {
  const query = String(input.query).trim();
  const ranked = indexOf(config).search(query, { prefix: true, boost: { name: 2, summary: 3, text: 0.3 } });
  const matches = new Set(config.tools.filter((tool) => shortName(tool.id) === query));
  for (const tool of ranked.flatMap(({ id }) => config.tools[id] ?? [])) matches.add(tool);
  const tools = [...matches]
    .slice(0, Number(input.limit))
    .map(({ id, description, input }) => ({ tool: shortName(id), description, input }));
  if (tools.length > 0) return { tools };
  return { tools, namespaces: [...new Set(config.tools.map(({ id }) => shortName(id).split(".", 1)[0]))] };
}
