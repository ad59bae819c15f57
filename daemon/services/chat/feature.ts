/** The workspace's agents behind OpenAI's Chat Completions API, where a model is an agent. */

import Type from "typebox";
import { JsonObject } from "../../../actors/records.ts";
import { agentFor, type Route, route } from "../../api/route.ts";
import { type Agent, agents } from "../../control/kinds/agents.ts";
import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { createCompletions } from "./completions.ts";
import { unixSeconds } from "./reply.ts";
import { ChatRequest } from "./request.ts";

const Model = Type.Object({
  id: Type.String({ description: "The agent's name" }),
  object: Type.Literal("model"),
  created: Type.Integer(),
  owned_by: Type.String(),
});

/** Clients add parameters of their own, such as `api-version`. */
const query = Type.Object({});
const CHATTING = { access: ["turns"], agentKeys: true, query } satisfies Partial<Route>;
const READING = { method: "GET", access: ["read", "turns"], agentKeys: true, query } satisfies Partial<Route>;

const modelOf = ({ name, createdAt }: Agent) => ({
  id: name,
  object: "model",
  created: unixSeconds(createdAt),
  owned_by: "writ",
});

export function chatFeature(services: Services): Feature {
  const { control } = services;
  const complete = createCompletions(services);
  return {
    routes: [
      route({
        ...CHATTING,
        method: "POST",
        path: "/openai/v1/chat/completions",
        summary: "Run a turn of the agent that `model` names, as OpenAI's Chat Completions API would answer",
        body: ChatRequest,
        reply: JsonObject,
        // Fields that are ignored, such as `seed`, may hold anything.
        mayRound: /^(?!metadata|response_format)/,
        handle: complete,
      }),
      route({
        ...READING,
        path: "/openai/v1/models",
        summary: "List the agents, as models",
        reply: Type.Object({ object: Type.Literal("list"), data: Type.Array(Model) }),
        async handle({ caller }) {
          const ownId = caller.key?.agentId;
          const visible = ownId
            ? [(await agentFor(control, caller, ownId)).agent]
            : await control.records(caller.workspaceId).all(agents);
          return { object: "list", data: visible.map(modelOf) };
        },
      }),
      route({
        ...READING,
        path: "/openai/v1/models/:model",
        summary: "Read an agent, as a model",
        reply: Model,
        handle: async ({ caller, param }) => modelOf((await agentFor(control, caller, param("model"))).agent),
      }),
    ],
  };
}
