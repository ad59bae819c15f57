/** The typed client. It takes only types from the daemon, and nothing from Node, so a browser can bundle it. */

import type { Static } from "typebox";
import type { Event } from "../../actors/events.ts";
import type { Turn, Wait } from "../../actors/records.ts";
import type { CatalogTool } from "../control/agent-routes.ts";
import type { ApplyReport, WorkspaceFile } from "../control/apply.ts";
import type { AuditEntry } from "../control/audit.ts";
import type { BodyOf, ViewOf } from "../control/kind.ts";
import type { apiKeys } from "../control/kinds/api-keys.ts";
import type { FILE_KINDS } from "../control/kinds/index.ts";
import type { workspaces } from "../control/kinds/workspaces.ts";
import type { FieldProblem } from "../errors.ts";
import { agentClient } from "./agent.ts";
import { type FollowOptions, followEvents } from "./follow.ts";
import { type Credentials, createHttp, type Http, path } from "./http.ts";
import type { Transport } from "./transport.ts";

type Kinds = typeof FILE_KINDS;

export type PlacedEvent = Event & { agentId: string; threadId: string };

interface ToolsetState {
  toolCount: number;
  status: "ready" | "error";
  error?: { message: string; file?: string; line?: number };
}

/** `Shown` is what replies add to the stored record. */
function recordsOf<Kind, Shown = object>({ request, listing }: Http, plural: string) {
  type View = ViewOf<Kind> & Shown;
  type Saved = View & { warnings?: FieldProblem[] };
  type Patch = { [Field in keyof BodyOf<Kind>]?: BodyOf<Kind>[Field] | null };
  const base = `/v1/${plural}`;
  const one = (idOrName: string) => base + path`/${idOrName}`;
  const ifMatch = (version?: number) => ({ "if-match": version?.toString() });
  return {
    ...listing<View>(base),
    get: (idOrName: string) => request<View>("GET", one(idOrName)),
    create: (body: BodyOf<Kind>) => request<Saved>("POST", base, { body }),
    /** Replaces the fields that it names, and null removes one. With a `version`, it fails if the record has changed. */
    update: (idOrName: string, body: Patch, version?: number) =>
      request<Saved>("PATCH", one(idOrName), { body, headers: ifMatch(version) }),
    delete: (idOrName: string, version?: number) =>
      request<void>("DELETE", one(idOrName), { headers: ifMatch(version) }),
  };
}

export function createClient(transport: Transport, credentials: Credentials = {}) {
  const http = createHttp(transport, credentials);
  const { request, listing } = http;
  return {
    ...http,
    workspaces: recordsOf<typeof workspaces>(http, "workspaces"),
    apiKeys: recordsOf<typeof apiKeys, { key?: string }>(http, "api-keys"),
    identities: recordsOf<Kinds["identities"]>(http, "identities"),
    connections: recordsOf<Kinds["connections"]>(http, "connections"),
    toolsets: recordsOf<Kinds["toolsets"], ToolsetState>(http, "toolsets"),
    models: recordsOf<Kinds["models"]>(http, "models"),
    roles: recordsOf<Kinds["roles"]>(http, "roles"),
    profiles: recordsOf<Kinds["profiles"]>(http, "profiles"),
    feeds: recordsOf<Kinds["feeds"]>(http, "feeds"),
    agents: recordsOf<Kinds["agents"]>(http, "agents"),
    agent: (idOrName: string) => agentClient(http, idOrName),

    /** The inbox: the workspace's open waits. */
    waits: {
      ...listing<Wait, { kind?: Wait["kind"] }>("/v1/waits"),
      get: (id: string) => request<Wait>("GET", path`/v1/waits/${id}`),
    },
    /** Those of all agents. */
    turns: { ...listing<Turn>("/v1/turns"), get: (id: string) => request<Turn>("GET", path`/v1/turns/${id}`) },
    /** Every thread's events from now on. Unlike a thread's own stream, it skips what happens while it is cut off. */
    follow: ({ agent, ...options }: Omit<FollowOptions, "after"> & { agent?: string } = {}) =>
      followEvents<PlacedEvent>(http, "/v1/events", { ...options, query: { agent } }),
    tools: listing<Static<typeof CatalogTool>>("/v1/tools"),
    audit: listing<AuditEntry>("/v1/audit"),
    apply: (body: WorkspaceFile, query?: { dryRun?: boolean; prune?: boolean }) =>
      request<ApplyReport>("POST", "/v1/apply", { body, query }),
    export: () => request<WorkspaceFile>("GET", "/v1/export"),
    signingKeys: () => request<{ keys: Record<string, unknown>[] }>("GET", "/v1/signing-keys"),
    health: () => request<{ status: "ok" }>("GET", "/healthz"),
  };
}
export type Client = ReturnType<typeof createClient>;
