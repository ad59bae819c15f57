/** A route: one declaration gives its access rule, its validation, its types and its place in the OpenAPI document. */

import type { FastifyReply, FastifyRequest } from "fastify";
import type { Static, TObject, TSchema } from "typebox";
import type { AgentAddress } from "../../actors/ports.ts";
import type { Caller, Scope } from "../caller.ts";
import type { Control } from "../control/control.ts";
import { type Agent, agents } from "../control/kinds/agents.ts";
import { notFound } from "../errors.ts";

/** A list names the scopes of which a key needs one. `unscoped` takes only a key with no scopes. */
export type Access = Scope[] | "public" | "unscoped" | "operator";

type StaticOr<Schema, Otherwise> = Schema extends TSchema ? Static<Schema> : Otherwise;

export interface Call<Query = undefined, Body = undefined> {
  caller: Caller;
  /** A trailing `*` in the path is the parameter `rest`. */
  param: (name: string) => string;
  query: StaticOr<Query, object>;
  body: StaticOr<Body, unknown>;
  request: FastifyRequest;
  reply: FastifyReply;
}

export interface Route<Query = TObject | undefined, Body = TSchema | undefined, Extra = object> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  access: Access;
  /** A key that is bound to an agent may use it too. The handler must confine it to what is its own. */
  agentKeys?: true;
  /** The connection is not dropped when its key loses access: the route may itself take that away, or ends gently. */
  outlivesKey?: boolean;
  query?: Query;
  body?: Body;
  /** The handler checks the body itself, or takes it unparsed as `bytes` or as a `stream` in `request.raw`. */
  bodyHandling?: "own" | "bytes" | "stream";
  /** Matches the paths in the body where an integer past 2^53 is let through, since no call or condition gets it. */
  mayRound?: RegExp;
  reply?: TSchema;
  /** 200 by default, or 204 with no `reply`. */
  status?: number;
  handle(call: Call<Query, Body> & Extra): Promise<unknown>;
}

export function route<Query extends TObject | undefined = undefined, Body extends TSchema | undefined = undefined>(
  declaration: Route<Query, Body>,
): Route {
  return declaration as Route;
}

export interface AgentCall {
  agent: Agent;
  address: AgentAddress;
}

/** Finds an agent as this caller may see it: a key that is bound to one agent sees no other. */
export async function agentFor(control: Control, caller: Caller, idOrName: string): Promise<AgentCall> {
  const agent = await control.records(caller.workspaceId).find(agents, idOrName);
  if (agent === undefined || agent.id !== (caller.key?.agentId ?? agent.id)) throw notFound("agent", idOrName);
  return { agent, address: { workspaceId: caller.workspaceId, agentId: agent.id } };
}

/** Declares routes under `/v1/agents/{agentId}`. */
export function agentRoutes(control: Control) {
  return <Query extends TObject | undefined = undefined, Body extends TSchema | undefined = undefined>(
    declaration: Route<Query, Body, AgentCall>,
  ): Route =>
    route<Query, Body>({
      ...declaration,
      path: `/v1/agents/:agentId${declaration.path}`,
      handle: async (call) =>
        declaration.handle(Object.assign(call, await agentFor(control, call.caller, call.param("agentId")))),
    });
}
