/** What the console shows that the rest of the API could give only by reading every agent. */

import Type, { type Static } from "typebox";
import { EMPTY_TALLY } from "../../actors/ledger.ts";
import { type StoredThread, Tally, Wait } from "../../actors/records.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../api/paging.ts";
import { type Route, route } from "../api/route.ts";
import { agents } from "../control/kinds/agents.ts";
import { profiles } from "../control/kinds/profiles.ts";
import { controlKeys } from "../control/records.ts";
import type { Services } from "../services/services.ts";
import { keys } from "../store/keys.ts";
import { readJson } from "../store/store.ts";
import { inboxOf } from "./inbox.ts";
import { createProjections } from "./projections.ts";
import { dateOf, totalsOf } from "./totals.ts";

const MAX_LIVE_COUNTED = 1000;
const LIVE_SHOWN = 6;

const LiveTurn = Type.Object({
  agentId: Type.String(),
  agentName: Type.String(),
  threadId: Type.String(),
  status: Type.Enum(["queued", "running"]),
});

const Summary = Type.Object({
  agents: Type.Object({ active: Type.Integer(), suspended: Type.Integer(), held: Type.Integer() }),
  days: Type.Array(Type.Object({ date: Type.String(), agents: Type.Integer(), ...Tally.properties }), {
    description: "The last 30, in UTC, oldest first. `agents` counts those that did anything",
  }),
  live: Type.Object(
    { count: Type.Integer(), more: Type.Boolean(), some: Type.Array(LiveTurn) },
    { description: "Threads with a turn that can run. With `more`, counting stopped early" },
  ),
});
export type Summary = Static<typeof Summary>;

const AgentRow = Type.Object({
  id: Type.String(),
  name: Type.String(),
  status: Type.Enum(["active", "suspended", "held"]),
  profile: Type.String(),
  today: Tally,
});
export type AgentRow = Static<typeof AgentRow>;

const Inbox = Type.Object({
  count: Type.Integer(),
  oldest: Type.Array(Type.Object({ id: Wait.properties.id, agentId: Type.String(), agentName: Type.String() })),
});
export type Inbox = Static<typeof Inbox>;

const reading = { method: "GET", access: ["read"] } satisfies Partial<Route>;

function summaryRoute({ store, control }: Services): Route {
  const totals = createProjections(store, totalsOf);

  async function liveIn(workspaceId: string): Promise<Summary["live"]> {
    const prefix = `${keys.work}${workspaceId}/`;
    const work = await store.durable.range({ prefix, limit: MAX_LIVE_COUNTED + 1, keysOnly: true });
    const some: Summary["live"]["some"] = [];
    for (const [agentId = "", threadId = ""] of work.slice(0, LIVE_SHOWN).map(([key]) => key.split("/"))) {
      const agent = await control.records(workspaceId).find(agents, agentId);
      const thread = await readJson<StoredThread>(store.durable, keys.threads({ workspaceId, agentId }) + threadId);
      const status = thread?.activeTurnId ? "running" : "queued";
      if (agent) some.push({ agentId, agentName: agent.name, threadId, status });
    }
    return { count: Math.min(work.length, MAX_LIVE_COUNTED), more: work.length > MAX_LIVE_COUNTED, some };
  }

  return route({
    ...reading,
    path: "/v1/console/summary",
    summary: "The workspace's agents, live turns and daily totals",
    reply: Summary,
    async handle({ caller: { workspaceId } }): Promise<Summary> {
      const sums = await totals(workspaceId);
      await store.flush();
      return { ...sums, live: await liveIn(workspaceId) };
    },
  });
}

function agentsRoute({ store, control }: Services): Route {
  return route({
    ...reading,
    path: "/v1/console/agents",
    summary: "List the agents by name, each with its tally for today",
    query: queryOf({ ...PageQuery.properties, prefix: Type.Optional(Type.String({ description: "Of the name" })) }),
    reply: PageOf(AgentRow),
    handle({ caller: { workspaceId }, query }) {
      const records = control.records(workspaceId);
      const prefix = controlKeys.names(workspaceId, agents.plural) + (query.prefix ?? "").normalize();
      return pageOf(store.durable, { prefix }, query, async ([, agentId]): Promise<AgentRow | undefined> => {
        const agent = await records.find(agents, JSON.parse(agentId));
        const profile = agent && (await records.find(profiles, agent.profileId));
        if (!agent || !profile) return undefined;
        const { id, name, status } = agent;
        const today = await readJson<Tally>(store.durable, keys.tallies({ workspaceId, agentId: id }) + dateOf(0));
        return { id, name, status, profile: profile.name, today: today ?? EMPTY_TALLY };
      });
    },
  });
}

function inboxRoute({ store, control }: Services): Route {
  const inboxes = createProjections(store, inboxOf);
  return route({
    ...reading,
    path: "/v1/console/inbox",
    summary: "Count the open waits that a person can answer, and name the oldest",
    query: queryOf({ limit: PageQuery.properties.limit }),
    reply: Inbox,
    async handle({ caller: { workspaceId }, query: { limit = 100 } }): Promise<Inbox> {
      const open = await inboxes(workspaceId);
      const inbox: Inbox = { count: open.size, oldest: [] };
      for (const [id, { agentId }] of open) {
        const agent = await control.records(workspaceId).find(agents, agentId);
        if (agent && inbox.oldest.push({ id, agentId, agentName: agent.name }) === limit) break;
      }
      await store.flush();
      return inbox;
    },
  });
}

export const viewRoutes = (services: Services): Route[] =>
  [summaryRoute, agentsRoute, inboxRoute].map((make) => make(services));
