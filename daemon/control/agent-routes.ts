/** What an agent may do and has spent, and whether it may run at all. */

import Type from "typebox";
import { EMPTY_TALLY, type Ledger, spentIn } from "../../actors/ledger.ts";
import type { Evaluate } from "../../actors/ports.ts";
import { JsonObject, Tally } from "../../actors/records.ts";
import { Budget } from "../../policy/budget.ts";
import { decodeCursor, encodeCursor, PageOf, PageQuery } from "../api/paging.ts";
import { type AgentCall, agentRoutes, type Route, route } from "../api/route.ts";
import { notFound } from "../errors.ts";
import type { Standings } from "../services/threads/standing.ts";
import type { History } from "../services/turns/history.ts";
import { keys } from "../store/keys.ts";
import type { Store } from "../store/store.ts";
import type { Admission } from "./admission.ts";
import { catalogOf } from "./catalog.ts";
import type { Control } from "./control.ts";
import { viewOf } from "./kind.ts";
import { Effect } from "./kinds/toolset-body.ts";
import { CheckBody, CheckResult, checkCall, Permissions, permissionsOf } from "./permissions.ts";

const USAGE_DAYS = 92;

export const UsageReport = Type.Object({
  ...Tally.properties,
  tokens: Type.Integer(),
  period: Type.Enum(["day", "month", "total"], { description: "The budget's, to which the figures above belong" }),
  budget: Type.Union([Budget, Type.Null()]),
  total: Tally,
  days: Type.Array(Type.Object({ date: Type.String(), ...Tally.properties }), {
    description: "The latest active ones",
  }),
});

export const CatalogTool = Type.Object({
  id: Type.String(),
  description: Type.String(),
  input: JsonObject,
  effect: Effect,
});

interface Needs {
  store: Store;
  control: Control;
  admission: Admission;
  history: History;
  standing: Standings;
  evaluate: Evaluate;
}

/** The configuration that a turn admitted now would get. */
export async function configOf(admission: Admission, { address, agent }: AgentCall) {
  const config = await admission.preview(address.workspaceId, address.agentId);
  if (config === undefined) throw notFound("agent", agent.name);
  return config;
}

function permissionRoutes({ control, admission, history, evaluate }: Needs): Route[] {
  const agentRoute = agentRoutes(control);

  return [
    route({
      method: "GET",
      path: "/v1/tools",
      summary: "List every tool that a role could allow",
      access: ["read", "configure"],
      query: PageQuery,
      reply: PageOf(CatalogTool),
      async handle({ caller, query: { cursor, limit = 100 } }) {
        const after = decodeCursor(cursor) ?? "";
        const rest = [...(await catalogOf(control.records(caller.workspaceId))).values()].filter(
          ({ id }) => id > after,
        );
        const data = rest
          .slice(0, limit)
          .map(({ id, description, input, effect }) => ({ id, description, input, effect }));
        return { data, nextCursor: rest.length > limit ? encodeCursor(data.at(-1)?.id ?? "") : null };
      },
    }),
    agentRoute({
      method: "GET",
      path: "/effective-permissions",
      summary: "What the agent's roles allow, as of now",
      access: ["read", "configure"],
      reply: Permissions,
      handle: async (call) =>
        permissionsOf(await configOf(admission, call), control.records(call.address.workspaceId).facilities.builtins),
    }),
    agentRoute({
      method: "POST",
      path: "/check",
      summary: "Decide a call without running it",
      access: ["read", "configure"],
      body: CheckBody,
      reply: CheckResult,
      async handle(call) {
        const { agent, address, body } = call;
        const { thread = {}, trigger = "api" } = body;
        const { subject, attributes } =
          typeof thread === "string" ? await history.thread({ ...address, threadId: thread }) : thread;
        const circumstances = { agentId: agent.id, agentName: agent.name, subject, attributes, trigger };
        const catalog = () => catalogOf(control.records(address.workspaceId));
        return checkCall(await configOf(admission, call), circumstances, body, { evaluate, catalog });
      },
    }),
  ];
}

async function usageOf(store: Store, { agent, address }: AgentCall) {
  const budget = agent.budget ?? null;
  const entries = await store.durable.range({
    prefix: keys.tallies(address),
    reverse: true,
    limit: USAGE_DAYS + 1,
  });
  const ledger: Ledger = new Map(entries.reverse().map(([span, tally]) => [span, JSON.parse(tally)]));
  const spent = spentIn(ledger, budget?.period, Date.now());
  const days = [...ledger].flatMap(([date, tally]) => (date === "total" ? [] : [{ date, ...tally }]));
  const tokens = spent.inputTokens + spent.outputTokens;
  return {
    ...spent,
    tokens,
    period: budget?.period ?? "total",
    budget,
    total: ledger.get("total") ?? EMPTY_TALLY,
    days,
  };
}

export function agentStateRoutes(needs: Needs): Route[] {
  const { store, control, standing } = needs;
  const agentRoute = agentRoutes(control);
  return [
    ...permissionRoutes(needs),
    agentRoute({
      method: "GET",
      path: "/usage",
      summary: "What the agent has spent",
      access: ["read"],
      reply: UsageReport,
      handle: (call) => usageOf(store, call),
    }),
    agentRoute({
      method: "POST",
      path: "/suspend",
      summary: "Cancel every turn of the agent, and admit none until it is resumed",
      access: ["configure"],
      reply: JsonObject,
      handle: async ({ caller, agent }) => viewOf(await standing.suspend(caller, agent.id)),
    }),
    agentRoute({
      method: "POST",
      path: "/resume",
      summary: "Let a suspended or held agent run again",
      access: ["configure"],
      reply: JsonObject,
      handle: async ({ caller, agent }) => viewOf(await standing.resume(caller, agent.id)),
    }),
  ];
}
