import Type from "typebox";
import { JsonObject } from "../../../actors/records.ts";
import type { OpenApiTool } from "../../../plugins/openapi/operation.ts";
import type { Link, OutboundRequest, ToolDescription } from "../../../plugins/toolset.ts";
import { canonicalJson, sha256 } from "../../../policy/canonical-json.ts";
import type { Caller } from "../../caller.ts";
import { type FieldProblem, invalid, messageOf, WritError } from "../../errors.ts";
import { matchesHost } from "../../gateways/egress/hosts.ts";
import { checkUrl } from "../../validation.ts";
import { type Kind, type RecordOf, withoutName } from "../kind.ts";
import type { Records } from "../records.ts";
import { toolsetHandle } from "../toolset-handle.ts";
import { describedTools, globMatcher, loadError, offeredTools } from "../toolset-tools.ts";
import { connectionHandle, connectionName, connections, processHandle } from "./connections.ts";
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

const REREAD_PATIENCE_MS = 2000;

const urlOf = (spec: unknown) => (typeof spec === "string" && /^https?:\/\/\S+$/i.test(spec) ? spec : undefined);

/** Stands, among a toolset's addresses, for whichever server a document that was given whole names. */
export const DOCUMENT_ADDRESS = "document:";

/** A path in an OpenAPI document that was given whole. Many have the greatest 64-bit integer as a bound. */
export const IN_DOCUMENT = /^((file\.)?toolsets\[\d+\]\.)?spec\./;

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
  // A document that has been read before goes on serving while its server is down, and is not long waited for.
  const canFallBack = unchanged && url !== undefined && url === previous.spec;
  const { documentLink, listingErrors } = records.facilities;
  const { readOpenApi } = await import("../../../plugins/openapi/read.ts");
  try {
    const link = await documentLink(records.workspaceId, { url, connection, trusted });
    const source = { spec: spec as string, baseUrl: baseUrl ?? undefined };
    const listing = await readOpenApi(source, canFallBack ? impatient(link) : link);
    const servers = new Set(listing.tools.map(({ operation }) => operation.baseUrl ?? listing.baseUrl));
    if (previous) listingErrors.delete(previous.id);
    return { ...listing, hosts: [...servers].map((server) => new URL(server).host) };
  } catch (error) {
    if (!canFallBack) throw invalid("spec", messageOf(error));
    listingErrors.set(previous.id, `${messageOf(error)}; the copy that was last read is in use`);
    return undefined;
  }
}

function impatient(link: Link): Link {
  async function send(request: OutboundRequest) {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(new DOMException("No answer", "TimeoutError")), REREAD_PATIENCE_MS);
    const signal = AbortSignal.any([late.signal, request.signal ?? late.signal]);
    return link.send({ ...request, signal }).finally(() => clearTimeout(timer));
  }
  return { ...link, send };
}

/** A credential that can never be attached would otherwise show only as the server's 401. */
async function connectionWarnings(toolset: Toolset, hosts: string[], records: Records): Promise<FieldProblem[]> {
  const { connection: name, connectionScope, command, kind } = toolset;
  const shared = name && connectionScope !== "identity" && (await records.named(connections, name));
  if (!shared || kind === "plugin") return [];
  const warning = (message: string) => [{ path: "connection", message: `${name} ${message}, so it will not be used` }];
  if (command !== undefined) return shared.auth.type === "env" ? [] : warning("is not of type env");
  if (shared.auth.type === "env") return warning("is of type env, which is for processes");
  const listed = hosts.some((host) =>
    ["https", "http"].some((scheme) => matchesHost(shared.hosts, new URL(`${scheme}://${host}`))),
  );
  return listed ? [] : warning(`does not list ${hosts.join(" or ")} in its hosts`);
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
  mayRound: IN_DOCUMENT,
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
    const listing = toolset.kind === "openapi" ? await records.attachment<Listing>(toolset.id, "listing") : undefined;
    const hosts = toolset.url === undefined ? (listing?.hosts ?? []) : [new URL(toolset.url).host];
    const warnings = await connectionWarnings(toolset, hosts, records);
    const error = loadError(toolset, records);
    if (error) return [...warnings, { path: "", message: `its tools could not be loaded: ${error.message}` }];
    warnings.push(...(listing?.warnings ?? []).slice(0, 20).map((message) => ({ path: "spec", message })));
    const names = (await describedTools(toolset, records)).map(({ name }) => name);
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
  handle: ({ name }) => toolsetHandle(name),
  deleting: ({ command }, { caller }) => guardProcess(command, caller),
};
export type Toolset = RecordOf<Kind<ToolsetBody, ToolsetFields>>;
