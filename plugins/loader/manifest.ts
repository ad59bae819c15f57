/** Checks a plugin's default export, as the sandbox outlines it: plain data, with a marker for each function. */

import type { Effect, ToolDescription } from "../toolset.ts";

const FUNCTION = "[function]";
const EFFECTS: Effect[] = ["read", "idempotent", "write"];
const TOOL_NAME = /^[A-Za-z_][A-Za-z0-9_-]{0,63}$/;
const HOST = /^(\[[0-9a-f:.]+\]|[a-z0-9_-]+(\.[a-z0-9_-]+)*)(:\d{1,5})?$/i;

export interface Manifest {
  description: string;
  /** All that the plugin may reach, each as `name` or `name:port`. */
  hosts: string[];
  connection?: string;
  tools: ToolDescription[];
}

export class ManifestError extends Error {
  readonly path: string[];

  constructor(path: string[], complaint: string) {
    super(`${path.join(".") || "The default export"} ${complaint}`);
    this.path = path;
  }
}

/** Throws a `ManifestError` for the first thing that is wrong. */
export async function readManifest(exported: unknown): Promise<Manifest> {
  if (exported === null)
    throw new ManifestError([], "is missing. End the file with: export default { tools: { ... } }");
  const fields = objectAt([], exported, ["description", "hosts", "connection", "tools"]);
  const manifest: Manifest = {
    description: textAt(["description"], fields.description ?? ""),
    hosts: readHosts(fields.hosts ?? []),
    tools: [],
  };
  if (fields.connection !== undefined) {
    manifest.connection = textAt(["connection"], fields.connection);
    if (!manifest.connection) throw new ManifestError(["connection"], "is empty. Name a connection, or leave it out.");
  }
  for (const [name, tool] of Object.entries(objectAt(["tools"], fields.tools))) {
    manifest.tools.push(await readTool(name, tool));
  }
  if (manifest.tools.length === 0) throw new ManifestError(["tools"], "is empty. Add at least one tool.");
  return manifest;
}

function readHosts(hosts: unknown): string[] {
  if (!Array.isArray(hosts)) throw new ManifestError(["hosts"], 'must be a list, such as ["api.example.com"].');
  return hosts.map((host: unknown) => {
    if (typeof host === "string" && HOST.test(host) && URL.canParse(`http://${host}`)) return host.toLowerCase();
    const remedy = 'Write "name" or "name:port", with no scheme, path or wildcard.';
    throw new ManifestError(["hosts"], `holds ${JSON.stringify(host)}, which is not a host. ${remedy}`);
  });
}

async function readTool(name: string, tool: unknown): Promise<ToolDescription> {
  const path = ["tools", name];
  if (!TOOL_NAME.test(name)) {
    throw new ManifestError(
      path,
      'is not a legal name. Use up to 64 letters, digits, "_" and "-", starting with a letter.',
    );
  }
  const fields = objectAt(path, tool, ["description", "input", "effect", "run"]);
  if (fields.run !== FUNCTION) throw new ManifestError([...path, "run"], "must be a function: run(input, ctx) { ... }");
  const effect = EFFECTS.find((known) => known === (fields.effect ?? "write"));
  if (!effect) {
    const complaint = `is ${JSON.stringify(fields.effect)}, but must be "read", "idempotent" or "write".`;
    throw new ManifestError([...path, "effect"], complaint);
  }
  const description = textAt([...path, "description"], fields.description ?? "");
  const input = objectAt([...path, "input"], fields.input ?? { type: "object", properties: {} });
  const { findSchemaFault } = await import("./schema.ts");
  const fault = findSchemaFault(input);
  if (fault) throw new ManifestError([...path, "input", ...fault.path], fault.complaint);
  return { name, description, input, effect };
}

function objectAt(path: string[], value: unknown, knownFields?: string[]): Record<string, unknown> {
  if (value === undefined) throw new ManifestError(path, "is missing.");
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new ManifestError(path, "must be an object.");
  }
  const unknown = knownFields && Object.keys(value).find((field) => !knownFields.includes(field));
  if (unknown !== undefined) {
    throw new ManifestError([...path, unknown], `is not a known field. The fields are ${knownFields?.join(", ")}.`);
  }
  return { ...value };
}

function textAt(path: string[], value: unknown): string {
  if (typeof value !== "string" || value === FUNCTION) throw new ManifestError(path, "must be a string.");
  return value;
}
