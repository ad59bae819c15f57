/** An agent's findable tools, as MCP describes them. */

import type { Tool, ToolAnnotations } from "@modelcontextprotocol/server";
import type { FrozenConfig, FrozenTool } from "../../../policy/frozen-config.ts";
import { isRecord } from "../../../policy/json-value.ts";
import { shortName, wireName } from "../../../policy/tool-names.ts";

/** An effect does not say whether a change destroys anything, so whatever is not a read may. */
const ANNOTATIONS: Record<FrozenTool["effect"], ToolAnnotations> = {
  read: { readOnlyHint: true, destructiveHint: false, idempotentHint: true },
  idempotent: { readOnlyHint: false, destructiveHint: true, idempotentHint: true },
  write: { readOnlyHint: false, destructiveHint: true, idempotentHint: false },
};

/** JSON Schema lets `true` or `false` stand for a property's schema. One of those makes a client refuse the whole list. */
function inputSchemaOf(input: FrozenTool["input"]): Tool["inputSchema"] {
  if (!isRecord(input.properties)) return { ...input, type: "object" };
  const properties = Object.entries(input.properties).map(([name, schema]) => {
    return [name, isRecord(schema) ? schema : schema ? {} : { not: {} }];
  });
  return { ...input, type: "object", properties: Object.fromEntries(properties) };
}

/** Names are those that Writ's own models see, since the client will hand them to a model too. */
export function listTools({ tools }: FrozenConfig): Tool[] {
  return tools.map(({ id, description, input, effect, local }) => ({
    name: wireName(id),
    title: shortName(id),
    description,
    inputSchema: inputSchemaOf(input),
    annotations: { ...ANNOTATIONS[effect], openWorldHint: !local },
  }));
}
