import type { Feature } from "../feature.ts";
import type { Services } from "../services/services.ts";
import { agentStateRoutes } from "./agent-routes.ts";
import { controlRoutes } from "./routes.ts";

export function controlFeature(services: Services): Feature {
  return { routes: [...controlRoutes(services), ...agentStateRoutes(services)] };
}
