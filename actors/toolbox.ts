/** A frozen configuration, compiled once for all the turns that share it. */

import { type Access, compileAccess } from "../policy/access.ts";
import type { FrozenConfig, FrozenTool } from "../policy/frozen-config.ts";
import { toolIdFor, wireName } from "../policy/tool-names.ts";
import { CALLER, FINDER, MAX_LISTED_TOOLS } from "./finder.ts";
import { type CompiledHook, compileHooks } from "./hooks.ts";
import { compileSchema, type SchemaCheck } from "./json-schema.ts";
import type { OfferedTool } from "./model-port.ts";

export interface Toolbox {
  access: Access;
  hooks: CompiledHook[];
  /** What the model is shown. */
  offered: OfferedTool[];
  /** The size of the system prompt and the offered tools. */
  prefixBytes: number;
  /** Takes an id, a dotted name or the name that models see. */
  find(name: string): FrozenTool | undefined;
  checkOf(tool: FrozenTool): SchemaCheck;
}

const toolboxes = new WeakMap<FrozenConfig, Toolbox>();

export function toolboxOf(config: FrozenConfig): Toolbox {
  let toolbox = toolboxes.get(config);
  if (toolbox === undefined) {
    toolbox = compileToolbox(config);
    toolboxes.set(config, toolbox);
  }
  return toolbox;
}

function compileToolbox(config: FrozenConfig): Toolbox {
  const shown = config.tools.length > MAX_LISTED_TOOLS ? [FINDER, CALLER] : config.tools;
  const offered = shown.map(({ id, description, input }) => ({ name: wireName(id), description, input }));
  const tools = new Map<string, FrozenTool>();
  for (const tool of [...shown, ...config.tools]) tools.set(tool.id, tool).set(wireName(tool.id), tool);
  const checks = new Map<FrozenTool, SchemaCheck>();
  return {
    access: compileAccess(config.roles),
    hooks: compileHooks(config.hooks),
    offered,
    prefixBytes: Buffer.byteLength(config.systemPrompt + JSON.stringify(offered)),
    find: (name) => tools.get(name) ?? tools.get(toolIdFor(name)),
    checkOf(tool) {
      const check = checks.get(tool) ?? inputCheck(tool);
      checks.set(tool, check);
      return check;
    },
  };
}

/** A tool whose schema is unusable refuses every input, and harms no other tool. */
function inputCheck(tool: FrozenTool): SchemaCheck {
  try {
    return compileSchema(tool.input);
  } catch (error) {
    return () => ({ path: "", message: `cannot be checked, because the tool's schema is faulty: ${String(error)}` });
  }
}
