/** The shape of a toolset, and which of its fields go with which kind. */

import Type, { type Static } from "typebox";
import { JsonObject } from "../../../actors/records.ts";
import { NAMESPACE_PATTERN, TOOL_NAME_PATTERN } from "../../../policy/selector.ts";
import { BUILTIN_NAMESPACES } from "../../../policy/tool-names.ts";
import { invalid } from "../../errors.ts";
import { checkUrl, checkUserSchema } from "../../validation.ts";
import { bodySchema } from "../kind.ts";
import { Hosts } from "./connections.ts";

export const Effect = Type.Enum(["read", "idempotent", "write"]);
const Globs = Type.Array(Type.String({ minLength: 1, maxLength: 256 }), { maxItems: 1024 });

const ClientTool = Type.Object(
  {
    name: Type.String({ pattern: TOOL_NAME_PATTERN, "x-rule": "must have 1 to 128 characters, and no * or space" }),
    description: Type.Optional(Type.String()),
    input: Type.Optional(JsonObject),
    effect: Type.Optional(Effect),
    timeoutSeconds: Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: 315_360_000 })),
  },
  { additionalProperties: false },
);
export type ClientTool = Static<typeof ClientTool>;

export const ToolsetBody = bodySchema({
  name: Type.String({
    pattern: NAMESPACE_PATTERN,
    "x-rule": "is the tools' namespace, so it must be lower case, start with a letter, and hold no dot",
  }),
  kind: Type.Enum(["plugin", "client", "openapi", "mcp"]),
  connection: Type.Optional(Type.String()),
  connectionScope: Type.Optional(Type.Enum(["identity", "workspace"], { description: "`identity` has no fallback" })),
  include: Type.Optional(Globs),
  exclude: Type.Optional(Globs),
  effects: Type.Optional(Type.Record(Type.String(), Effect)),

  plugin: Type.Optional(Type.String({ description: "Its name in the toolsets folder; the toolset's own by default" })),
  hosts: Type.Optional(Hosts),
  config: Type.Optional(JsonObject),

  tools: Type.Optional(
    Type.Union([
      Type.Array(ClientTool, { maxItems: 10_000 }),
      Type.Record(Type.String(), Type.Omit(ClientTool, ["name"], { additionalProperties: false })),
    ]),
  ),

  spec: Type.Optional(
    Type.Union([Type.String({ minLength: 1 }), JsonObject], { description: "The document, or its URL" }),
  ),
  baseUrl: Type.Optional(Type.String()),

  url: Type.Optional(Type.String()),
  trustAnnotations: Type.Optional(Type.Boolean()),
  command: Type.Optional(Type.String({ minLength: 1 })),
  args: Type.Optional(Type.Array(Type.String())),
  user: Type.Optional(Type.String({ minLength: 1 })),
  unsandboxed: Type.Optional(Type.Literal(true)),
});
export type ToolsetBody = Static<typeof ToolsetBody>;

const COMMON = ["name", "kind", "include", "exclude", "effects"];
const CONNECTED = [...COMMON, "connection", "connectionScope"];

function fieldsOf({ kind, command }: ToolsetBody): { required: keyof ToolsetBody; known: string[] } {
  if (kind === "plugin") return { required: "name", known: [...CONNECTED, "plugin", "hosts", "config"] };
  if (kind === "client") return { required: "tools", known: COMMON };
  if (kind === "openapi") return { required: "spec", known: [...CONNECTED, "baseUrl"] };
  if (command === undefined) return { required: "url", known: [...CONNECTED, "trustAnnotations"] };
  return { required: "command", known: [...CONNECTED, "trustAnnotations", "args", "user", "unsandboxed"] };
}

export function checkToolsetBody(body: ToolsetBody): void {
  if (BUILTIN_NAMESPACES.includes(body.name))
    throw invalid("name", `${body.name} is a built-in namespace; pick another`);
  const { required, known } = fieldsOf(body);
  if (body[required] === undefined) throw invalid(required, `is required for a toolset of kind ${body.kind}`);
  const stray = Object.keys(body).find((field) => field !== required && !known.includes(field));
  if (stray) throw invalid(stray, `means nothing for a toolset of kind ${body.kind} with ${required}; remove it`);
  if (body.command !== undefined && (body.user === undefined) === (body.unsandboxed === undefined)) {
    throw invalid("user", "a process runs outside the sandbox, so give either another OS user or unsandboxed: true");
  }
  checkUrl("url", body.url);
  checkUrl("baseUrl", body.baseUrl);
}

/** Tools may be a list, or a map by name as in a plugin. */
export function clientTools(tools: NonNullable<ToolsetBody["tools"]>): ClientTool[] {
  const list = Array.isArray(tools) ? tools : Object.entries(tools).map(([name, tool]) => ({ name, ...tool }));
  const names = new Set<string>();
  const legal = new RegExp(TOOL_NAME_PATTERN, "u");
  for (const [index, { name, input }] of list.entries()) {
    const at = Array.isArray(tools) ? `tools[${index}]` : `tools.${name}`;
    if (names.has(name) || !legal.test(name)) throw invalid(at, "needs a name of its own, with no * or space");
    names.add(name);
    if (input && input.type !== "object") throw invalid(`${at}.input.type`, 'must be "object"');
    checkUserSchema(`${at}.input`, input);
  }
  return list;
}
