import type { FrozenTool } from "../../policy/frozen-config.ts";
import { toolsets } from "./kinds/toolsets.ts";
import type { Records } from "./records.ts";
import { offeredTools } from "./toolset-tools.ts";

/** Every tool that exists in a workspace, by id and in the order of ids. Being here grants nothing. */
export const catalogOf = (records: Records) => records.derived(listTools, () => listTools(records));

async function listTools(records: Records): Promise<ReadonlyMap<string, FrozenTool>> {
  const offered = await Promise.all((await records.all(toolsets)).map((toolset) => offeredTools(toolset, records)));
  const builtins = [...records.facilities.builtins.values()].map(({ id, description, input, effect, local }) => ({
    id,
    description,
    input,
    effect,
    local,
  }));
  const tools: FrozenTool[] = [...builtins, ...offered.flat()];
  return new Map(tools.sort((left, right) => (left.id < right.id ? -1 : 1)).map((tool) => [tool.id, tool]));
}
