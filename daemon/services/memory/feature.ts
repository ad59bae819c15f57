import type { Feature } from "../../feature.ts";
import { agentPrefix, ownerPrefix, workspacePrefix } from "../../store/keys.ts";
import type { Services } from "../services.ts";
import { memoryRoutes } from "./routes.ts";
import { memoryTools } from "./tools.ts";

export function memoryFeature(services: Services): Feature {
  const { memory, store } = services;
  return {
    tools: memoryTools(memory, store),
    routes: memoryRoutes(services),
    eraser: {
      subject: async (owner) => memory.forgetIndexes(ownerPrefix(owner)),
      agent: async (agent) => memory.forgetIndexes(agentPrefix(agent)),
      workspace: async (workspaceId) => memory.forgetIndexes(workspacePrefix(workspaceId)),
    },
  };
}
