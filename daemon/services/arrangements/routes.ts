/** The same five routes for schedules and for subscriptions. */

import Type from "typebox";
import { expectedVersion } from "../../api/headers.ts";
import { PageOf, PageQuery, pageOf } from "../../api/paging.ts";
import { type AgentCall, agentRoutes, type Call, type Route } from "../../api/route.ts";
import type { Control } from "../../control/control.ts";
import { notFound } from "../../errors.ts";
import type { Store } from "../../store/store.ts";
import { checkVersion } from "../../validation.ts";
import { Arrangement, arrangementKeys, findArrangement } from "./arrangement.ts";
import type { Arrangements } from "./arrangements.ts";
import { STALL_REASONS } from "./starter.ts";

export function arrangementRoutes<Body, Fields>(
  arrangements: Arrangements<Body, Fields>,
  { control, store }: { control: Control; store: Store },
): Route[] {
  const { kind, view } = arrangements;
  const agentRoute = agentRoutes(control);
  const [path, one] = [`/${kind.plural}`, `/${kind.plural}/:id`];
  const waitingOn = Type.Optional(Type.Enum(STALL_REASONS, { description: "Why a turn that it owes cannot start" }));
  const View = Type.Object({ ...kind.body.properties, ...Arrangement.properties, ...kind.shown, waitingOn });

  async function find({ address, param }: AgentCall & Pick<Call, "param">) {
    const record =
      (await findArrangement(kind, store.durable, address, param("id"))) ??
      (await findArrangement(kind, store.durable, address, param("id"), true));
    if (record === undefined) throw notFound(kind.singular, param("id"));
    return record;
  }

  async function saved({ address }: AgentCall, record: Arrangement & Fields) {
    const shown = await view(address, record, store);
    await store.flush();
    return shown;
  }

  return [
    agentRoute({
      method: "GET",
      path,
      summary: `List the agent's ${kind.plural}`,
      access: ["read", "configure"],
      query: PageQuery,
      reply: PageOf(View),
      handle: ({ address, query }) =>
        pageOf(store.durable, { prefix: arrangementKeys.records(kind, address) }, query, ([, record]) =>
          view(address, JSON.parse(record)),
        ),
    }),
    agentRoute({
      method: "POST",
      path,
      summary: `Create one ${kind.singular}`,
      access: ["configure"],
      body: kind.body,
      bodyHandling: "own",
      reply: View,
      status: 201,
      handle: async (call) => saved(call, await arrangements.create(call.caller, call.address, call.body)),
    }),
    agentRoute({
      method: "GET",
      path: one,
      summary: `Read one ${kind.singular}, by id or name`,
      access: ["read", "configure"],
      reply: View,
      handle: async (call) => view(call.address, await find(call)),
    }),
    agentRoute({
      method: "PATCH",
      path: one,
      summary: `Replace the named fields of one ${kind.singular}; null removes one`,
      access: ["configure"],
      body: Type.Partial(kind.body),
      bodyHandling: "own",
      reply: View,
      async handle(call) {
        const { id } = await find(call);
        const check = ({ version }: Arrangement) => checkVersion(id, version, expectedVersion(call.request));
        return saved(call, await arrangements.update(call.caller, call.address, id, call.body, check));
      },
    }),
    agentRoute({
      method: "DELETE",
      path: one,
      summary: `Delete one ${kind.singular}`,
      access: ["configure"],
      async handle(call) {
        const { id, version } = await find(call);
        checkVersion(id, version, expectedVersion(call.request));
        await arrangements.delete(call.caller, call.address, id);
        await store.flush();
      },
    }),
  ];
}
