import Type from "typebox";
import { JsonObject } from "../../../actors/records.ts";
import type { OpenApiTool } from "../../../plugins/openapi/operation.ts";
import type { ToolDescription } from "../../../plugins/toolset.ts";
import { canonicalJson, sha256 } from "../../../policy/canonical-json.ts";
import type { Caller } from "../../caller.ts";
import { type FieldProblem, invalid, messageOf, WritError } from "../../errors.ts";
import { checkUrl } from "../../validation.ts";
import { type Kind, type RecordOf, withoutName } from "../kind.ts";
import type { Records } from "../records.ts";
import { describedTools, globMatcher, loadError, offeredTools } from "../toolset-tools.ts";
import { connectionHandle, connectionName, processHandle } from "./connections.ts";
import { type ClientTool, checkToolsetBody, clientTools, ToolsetBody } from "./toolset-body.ts";

export interface ToolsetFields extends Omit<ToolsetBody, "name" | "tools" | "spec"> {
  tools?: ClientTool[];
  /** Only a URL. A document that was given whole is an attachment, since it may run to megabytes. */
  spec?: string;
  /** The digest of the operations that were read from the document. */
  specSha256?: string;
}

/** The attachment that holds a remote toolset's tools. */
export interface Listing<Tool = ToolDescription> {
  tools: Tool[];
  baseUrl?: string;
  /** Those of an OpenAPI document's servers. */
  hosts?: string[];
  warnings?: string[];
}

const urlOf = (spec: unknown) => (typeof spec === "string" && /^https?:\/\/\S+$/i.test(spec) ? spec : undefined);

/** Stands, among a toolset's addresses, for whichever server a document that was given whole names. */
export const DOCUMENT_ADDRESS = "document:";

const documentAddress = (spec: ToolsetBody["spec"]) =>
  spec === undefined ? undefined : (urlOf(spec) ?? DOCUMENT_ADDRESS + sha256(JSON.stringify(spec), "hex"));

function guardProcess(command: string | undefined, { operator }: Caller): void {
  if (command === undefined || operator) return;
  throw new WritError(
    "forbidden",
    "Only the admin socket may register, change or delete a toolset that starts a process.",
  );
}

async function readDocument(
  named: Partial<ToolsetBody>,
  previous: Toolset | undefined,
  caller: Caller,
  records: Records,
) {
  if ((named.kind ?? previous?.kind) !== "openapi") return undefined;
  const stored = previous?.spec ?? (previous && (await records.attachment<object>(previous.id, "document")));
  const { spec = stored, baseUrl, connection } = { ...previous, spec: undefined, ...named };
  const unchanged = previous?.kind === "openapi" && baseUrl === previous.baseUrl;
  if (!spec || (unchanged && named.spec === undefined)) return undefined;
  if (typeof spec !== "string" && typeof spec !== "object") throw invalid("spec", "must be a document, or its URL");
  const url = urlOf(spec);
  checkUrl("spec", url);
  checkUrl("baseUrl", baseUrl ?? undefined);
  const trusted = (caller.operator && named.spec !== undefined) || previous?.trusted?.includes(url ?? "") === true;
  const { readOpenApi } = await import("../../../plugins/openapi/read.ts");
  try {
    const link = await records.facilities.documentLink(records.workspaceId, { url, connection, trusted });
    const listing = await readOpenApi({ spec: spec as string, baseUrl: baseUrl ?? undefined }, link);
    const servers = new Set(listing.tools.map(({ operation }) => operation.baseUrl ?? listing.baseUrl));
    return { ...listing, hosts: [...servers].map((server) => new URL(server).host) };
  } catch (error) {
    // A document that has been read before goes on serving while its server is down.
    if (unchanged && url !== undefined && url === previous.spec) return undefined;
    throw invalid("spec", messageOf(error));
  }
}

export const toolsets: Kind<ToolsetBody, ToolsetFields> = {
  plural: "toolsets",
  singular: "toolset",
  idPrefix: "set",
  body: ToolsetBody,
  shown: {
    toolCount: Type.Integer(),
    status: Type.Enum(["ready", "error"]),
    error: Type.Optional(JsonObject),
    pluginVersion: Type.Optional(Type.String()),
  },
  prefetch: readDocument,

  async build(body, { id, previous, fetched }, transaction) {
    const { records, caller } = transaction;
    for (const command of [body.command, previous?.command]) guardProcess(command, caller);
    checkToolsetBody(body);
    const { spec, tools, ...fields } = withoutName(body);
    const plugin = body.kind === "plugin" ? (body.plugin ?? body.name) : undefined;
    if (plugin !== undefined && plugin !== previous?.plugin && !records.facilities.plugins.get(plugin)) {
      throw invalid("plugin", `there is no plugin ${JSON.stringify(plugin)} in the toolsets folder`);
    }
    const listing = fetched as Listing<OpenApiTool> | undefined;
    const specSha256 = listing ? sha256(JSON.stringify(listing), "hex") : previous?.specSha256;
    const source = ({ kind, url, command, args }: Partial<ToolsetFields>) => canonicalJson([kind, url, command, args]);
    if (listing || (previous && source(previous) !== source(fields))) {
      transaction.attach(id, "listing", listing);
      transaction.attach(id, "document", urlOf(spec) ? undefined : spec);
    }
    return {
      ...fields,
      plugin,
      connection: await connectionName(body.connection, "connection", records, body.connectionScope !== "identity"),
      tools: tools && clientTools(tools),
      spec: urlOf(spec),
      specSha256: spec === undefined ? undefined : specSha256,
    };
  },

  async bodyOf({ id, kind, spec }, records) {
    return kind === "openapi" ? { spec: spec ?? (await records.attachment<string>(id, "document")) } : {};
  },

  async warnings(toolset, records) {
    const error = loadError(toolset, records);
    if (error) return [{ path: "", message: `its tools could not be loaded: ${error.message}` }];
    const names = (await describedTools(toolset, records)).map(({ name }) => name);
    const listing = toolset.kind === "openapi" ? await records.attachment<Listing>(toolset.id, "listing") : undefined;
    const warnings: FieldProblem[] = (listing?.warnings ?? [])
      .slice(0, 20)
      .map((message) => ({ path: "spec", message }));
    const { include = [], exclude = [], effects = {} } = toolset;
    for (const [path, globs] of Object.entries({ include, exclude, effects: Object.keys(effects) })) {
      const idle = globs.filter((glob) => !names.some(globMatcher([glob])));
      warnings.push(...idle.map((glob) => ({ path, message: `${JSON.stringify(glob)} matches none of its tools` })));
    }
    return warnings;
  },

  async live(toolset, records) {
    const error = loadError(toolset, records);
    const pluginVersion = toolset.plugin && records.facilities.plugins.get(toolset.plugin)?.plugin?.version;
    return {
      toolCount: (await offeredTools(toolset, records)).length,
      status: error ? "error" : "ready",
      error,
      pluginVersion,
    };
  },

  addresses: ({ url, baseUrl, spec, hosts = [] }) => [url, baseUrl, documentAddress(spec), ...hosts],
  uses: ({ connection, connectionScope, command }) => [
    connectionScope === "identity" ? undefined : connectionHandle(connection),
    command === undefined ? undefined : processHandle(connection),
  ],
  deleting: ({ command }, { caller }) => guardProcess(command, caller),
};
export type Toolset = RecordOf<Kind<ToolsetBody, ToolsetFields>>;
