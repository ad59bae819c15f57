/** Replaces the parts of a workspace file that decide no call, so that judging it needs no secret and no server. */

import { isRecord } from "../../../../policy/json-value.ts";
import type { Source } from "../../../files/source.ts";

type Entry = Record<string, unknown>;
type Edits = Record<string, (entry: Entry) => Entry>;

const NOWHERE = "https://unused.invalid";

/** Whatever is not a list of mappings stays as it is, to be refused with its line. */
function each(list: unknown, edit: (entry: Entry) => Entry): unknown {
  return Array.isArray(list) ? list.map((entry) => (isRecord(entry) ? edit(entry) : entry)) : list;
}

/** Sets those of the fields that the entry has. */
function replacing(fields: Entry): (entry: Entry) => Entry {
  return (entry) => ({ ...entry, ...Object.fromEntries(Object.entries(fields).filter(([field]) => field in entry)) });
}

function edited(source: Source, edits: Edits): Source {
  if (!isRecord(source.value)) return source;
  const value = { ...source.value };
  for (const [plural, edit] of Object.entries(edits)) value[plural] = each(value[plural], edit);
  // The trip through JSON drops the fields that are undefined.
  return { ...source, value: JSON.parse(JSON.stringify(value)) };
}

const SECRETS: Edits = {
  connections: (connection) => ({ ...connection, hosts: undefined, auth: { type: "env", values: {} } }),
  feeds: replacing({ ingest: undefined }),
  models: replacing({ baseUrl: NOWHERE, model: "unused", options: undefined }),
  profiles: (profile) => ({
    ...profile,
    systemPrompt: undefined,
    hooks: each(profile.hooks, replacing({ url: NOWHERE, body: undefined })),
  }),
};

/** An OpenAPI document that lies at a URL has tools as unknown as an MCP server's, and so is treated as one. */
function unreachable(toolset: Entry): Entry {
  const { kind, spec } = toolset;
  if (kind === "openapi" && typeof spec === "string" && /^(https?:\/\/|\$\{)\S+$/i.test(spec)) {
    return { ...toolset, kind: "mcp", url: NOWHERE, spec: undefined, baseUrl: undefined };
  }
  const addresses = { url: NOWHERE, baseUrl: NOWHERE, command: "unused" };
  return replacing({ ...addresses, args: undefined, hosts: undefined, config: undefined })(toolset);
}

export const withoutSecrets = (source: Source) => edited(source, SECRETS);
export const withoutSecretsOrServers = (source: Source) => edited(source, { ...SECRETS, toolsets: unreachable });
