/** All that lies under `/v1/agents/{agentId}`. */

import type { Static } from "typebox";
import type { Event } from "../../actors/events.ts";
import type { Thread, Turn, Wait } from "../../actors/records.ts";
import type { FrozenConfig } from "../../policy/frozen-config.ts";
import type { UsageReport } from "../control/agent-routes.ts";
import type { ViewOf } from "../control/kind.ts";
import type { agents } from "../control/kinds/agents.ts";
import type { CheckBody, CheckResult, Permissions, ThreadFacts } from "../control/permissions.ts";
import type { ThreadMessage } from "../services/threads/event-routes.ts";
import type { TurnBody } from "../services/turns/routes.ts";
import type { ResolveBody } from "../services/waits/routes.ts";
import { type Delta, type FollowOptions, followEvents } from "./follow.ts";
import { type Http, path } from "./http.ts";

export interface Snapshot {
  jws: string;
  config: FrozenConfig;
}

export interface Receipt {
  snapshot: Snapshot | null;
  events: Event[];
  seal: string;
}

function turnsOf({ request, listing }: Http, base: string) {
  const one = (id: string) => base + path`/${id}`;
  return {
    ...listing<Turn, { threadId?: string }>(base),
    start: (body: TurnBody, { idempotencyKey, signal }: { idempotencyKey?: string; signal?: AbortSignal } = {}) =>
      request<Turn>("POST", base, { body, signal, headers: { "idempotency-key": idempotencyKey } }),
    get: (id: string, query?: { wait?: boolean }) => request<Turn>("GET", one(id), { query }),
    cancel: (id: string, body: { reason?: string } = {}) => request<Turn>("POST", `${one(id)}/cancel`, { body }),
    events: (id: string) => listing<Event>(`${one(id)}/events`),
    snapshot: (id: string) => request<Snapshot>("GET", `${one(id)}/snapshot`),
    receipt: (id: string) => request<Receipt>("GET", `${one(id)}/receipt`),
  };
}

function threadsOf(http: Http, base: string) {
  const { request, listing } = http;
  const one = (id: string) => base + path`/${id}`;
  return {
    ...listing<Thread, { subject?: string }>(base),
    create: (body: Static<typeof ThreadFacts> = {}) => request<Thread>("POST", base, { body }),
    get: (id: string) => request<Thread>("GET", one(id)),
    delete: (id: string) => request<void>("DELETE", one(id)),
    messages: (id: string) => listing<ThreadMessage>(`${one(id)}/messages`),
    events: (id: string) => listing<Event, { after?: number; order?: "asc" | "desc" }>(`${one(id)}/events`),
    follow: (id: string, options: FollowOptions = {}) =>
      followEvents<Event | Delta>(http, `${one(id)}/events`, options),
  };
}

export function agentClient(http: Http, idOrName: string) {
  const { request, listing } = http;
  const base = path`/v1/agents/${idOrName}`;
  return {
    /** For `request` and `listing`, to reach a route that has no method here. */
    path: base,
    turns: turnsOf(http, `${base}/turns`),
    threads: threadsOf(http, `${base}/threads`),
    waits: {
      ...listing<Wait, { kind?: Wait["kind"] }>(`${base}/waits`),
      get: (id: string) => request<Wait & { resolution?: object }>("GET", base + path`/waits/${id}`),
      resolve: (id: string, body: ResolveBody) => request<Wait>("POST", base + path`/waits/${id}/resolve`, { body }),
    },
    permissions: () => request<Permissions>("GET", `${base}/effective-permissions`),
    check: (body: CheckBody) => request<CheckResult>("POST", `${base}/check`, { body }),
    usage: () => request<Static<typeof UsageReport>>("GET", `${base}/usage`),
    suspend: () => request<ViewOf<typeof agents>>("POST", `${base}/suspend`),
    resume: () => request<ViewOf<typeof agents>>("POST", `${base}/resume`),
  };
}
export type AgentClient = ReturnType<typeof agentClient>;
