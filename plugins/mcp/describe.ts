import { setImmediate as nextTick } from "node:timers/promises";
import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { isRecord, isToolName, messageOf } from "../acceptable.ts";
import type { Effect, Link, ToolDescription } from "../toolset.ts";

const DRAFT_07 = "http://json-schema.org/draft-07/schema#";

/** The usable tools of a server's list. One bad tool must not cost the operator the rest. */
export async function describeTools(
  listed: Record<string, unknown>[],
  trustAnnotations: boolean,
  log: Link["log"],
): Promise<ToolDescription[]> {
  const checkSchema = createSchemaCheck();
  const tools = new Map<string, ToolDescription>();
  for (const { name, title, description, inputSchema, annotations } of listed) {
    try {
      if (!isToolName(name)) throw new Error('a name has 1 to 128 characters, and no "*" or white space');
      if (tools.has(name)) throw new Error("an earlier tool has the same name");
      tools.set(name, {
        name,
        description: [description, title].find((text) => typeof text === "string") ?? "",
        input: checkSchema(inputSchema),
        effect: trustAnnotations && isRecord(annotations) ? claimedEffect(annotations) : "write",
      });
    } catch (error) {
      log("warn", `the MCP tool ${JSON.stringify(name ?? null).slice(0, 200)} is left out: ${messageOf(error)}`);
    }
    // Compiling a schema takes a millisecond or more, and a server may list thousands.
    await nextTick();
  }
  return [...tools.values()];
}

function claimedEffect({ readOnlyHint, idempotentHint }: Record<string, unknown>): Effect {
  if (readOnlyHint === true) return "read";
  return idempotentHint === true ? "idempotent" : "write";
}

function createSchemaCheck(): (schema: unknown) => Record<string, unknown> {
  // Servers write patterns in their own language's dialect, and that should not cost them a tool.
  const regExp = Object.assign(() => ({ test: () => true }), { code: "anyPattern" });
  const code = { regExp, optimize: false };
  const options = { strict: false, logger: false, validateFormats: false, addUsedSchema: false, code } as const;
  const older = new Ajv(options).removeKeyword("id");
  const current = new Ajv2020(options).removeKeyword("id");
  return (schema) => {
    if (!isRecord(schema) || (schema.type ?? "object") !== "object") {
      throw new Error("its input schema does not describe an object");
    }
    // With `$async`, ajv's verdict is a promise, and every promise is truthy.
    const { $schema, $async: _async, ...keywords } = schema;
    const input = { ...keywords, type: "object" };
    const saysOlder = typeof $schema === "string" && $schema.includes("/draft-0");
    // Servers that name no dialect use either.
    if (!saysOlder && current.validateSchema(input)) {
      current.compile(input);
      return input;
    }
    older.compile(input);
    return { $schema: DRAFT_07, ...input };
  };
}
