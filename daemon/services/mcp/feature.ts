/** Each agent's tools as an MCP server. */

import Type from "typebox";
import { newId } from "../../../actors/ids.ts";
import { JsonObject } from "../../../actors/records.ts";
import { isRecord } from "../../../policy/json-value.ts";
import { whenOver } from "../../api/delivery.ts";
import { queryOf } from "../../api/paging.ts";
import { type AgentCall, agentRoutes, type Call, type Route } from "../../api/route.ts";
import { WritError } from "../../errors.ts";
import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { createCalls, type Exchange } from "./call.ts";
import { createClaims } from "./claims.ts";

const Query = queryOf({
  boundKey: Type.Optional(Type.Boolean({ description: "Refuse a key that is not bound to this agent" })),
});
const ENDPOINT = { path: "/mcp", access: ["turns"], agentKeys: true, query: Query } satisfies Partial<Route>;

type McpCall = Omit<Call, "query"> & AgentCall;

const LOOPBACK_ORIGIN = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

/**
 * MCP requires this against DNS rebinding, under which `Host` agrees with `Origin` and so proves nothing. A desktop
 * app's own scheme passes, since no web page can have it.
 */
function checkOrigin({
  request: {
    headers: { origin },
  },
}: Pick<Call, "request">): void {
  if (origin === undefined || !/^(https?:|null$)/i.test(origin) || LOOPBACK_ORIGIN.test(origin)) return;
  throw new WritError("forbidden", "A web page may use MCP only from localhost. Send no Origin header.");
}

export function mcpFeature(services: Services): Feature {
  const agentRoute = agentRoutes(services.control);
  const claims = createClaims(services);
  const calls = createCalls(services, claims);
  let protocol: typeof import("./protocol.ts") | undefined;

  /** Before 2026-07-28, a client cancels with a request of its own, and may leave the first one's connection open. */
  const cancellers = new Map<string, () => void>();
  const requestKey = ({ caller, agent, request }: McpCall, id: unknown) =>
    JSON.stringify([agent.id, caller.key?.id, request.headers["mcp-session-id"], id]);

  function openExchange(call: McpCall, id: unknown): Exchange {
    const { caller, agent, address, reply } = call;
    const listeners: (() => void)[] = [];
    const exchange: Exchange = {
      caller,
      agent,
      address,
      response: reply.raw,
      hasLeft: false,
      onLeft: (listener) => (exchange.hasLeft ? listener() : listeners.push(listener)),
    };
    const key = requestKey(call, id);
    const leave = () => {
      exchange.hasLeft = true;
      for (const listener of listeners.splice(0)) listener();
    };
    if (id !== undefined) cancellers.set(key, leave);
    whenOver(reply.raw, (delivered) => {
      if (cancellers.get(key) === leave) cancellers.delete(key);
      if (!delivered) leave();
    });
    return exchange;
  }

  const post = agentRoute({
    ...ENDPOINT,
    method: "POST",
    summary: "The agent's tools as an MCP server, over Streamable HTTP",
    reply: JsonObject,
    async handle(call) {
      checkOrigin(call);
      const { caller, agent, body, query, reply } = call;
      if (query.boundKey && caller.key?.agentId === undefined) {
        const remedy = `Make one with \`writ key create --agent ${agent.name}\`.`;
        throw new WritError("forbidden", `This needs a key that is bound to the agent. ${remedy}`);
      }
      protocol ??= await import("./protocol.ts");
      const { method, id, params } = isRecord(body) ? body : {};
      // Nothing is kept for a session. Its id only tells apart the request ids of clients that share a key.
      if (method === "initialize") reply.raw.setHeader("mcp-session-id", newId("mcp"));
      if (method === "notifications/cancelled" && isRecord(params))
        cancellers.get(requestKey(call, params.requestId))?.();
      reply.hijack();
      await protocol.serve(calls, openExchange(call, id), body);
    },
  });

  const notOffered = (method: "GET" | "DELETE", what: string) =>
    agentRoute({
      ...ENDPOINT,
      method,
      summary: `Tells an MCP client that there is no ${what}`,
      status: 405,
      async handle(call) {
        checkOrigin(call);
        return call.reply.header("allow", "POST").send();
      },
    });

  return {
    routes: [post, notOffered("GET", "stream of notifications"), notOffered("DELETE", "session to end")],
    eraser: { thread: claims.erase },
  };
}
