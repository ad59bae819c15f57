/** An agent's findable tools, as MCP describes them. */

import type { Tool, ToolAnnotations } from "@modelcontextprotocol/server";
import type { FrozenConfig, FrozenTool } from "../../../policy/frozen-config.ts";
import { shortName, wireName } from "../../../policy/tool-names.ts";

/** An effect does not say whether a change destroys anything, so whatever is not a read may. */
const ANNOTATIONS: Record<FrozenTool["effect"], ToolAnnotations> = {
  read: { readOnlyHint: true, destructiveHint: false, idempotentHint: true },
  idempotent: { readOnlyHint: false, destructiveHint: true, idempotentHint: true },
  write: { readOnlyHint: false, destructiveHint: true, idempotentHint: false },
};

/** Names are those that Writ's own models see, since the client will hand them to a model too. */
export function listTools({ tools }: FrozenConfig): Tool[] {
  return tools.map(({ id, description, input, effect, local }) => ({
    name: wireName(id),
    title: shortName(id),
    description,
    inputSchema: { ...input, type: "object" },
    annotations: { ...ANNOTATIONS[effect], openWorldHint: !local },
  }));
}
