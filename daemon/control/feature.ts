import { agentStateRoutes } from "../api/routes/agents.ts";
import { controlRoutes } from "../api/routes/control.ts";
import { exportRoute } from "../api/routes/export.ts";
import type { Feature } from "../feature.ts";
import type { Services } from "../services/services.ts";

export function controlFeature(services: Services): Feature {
  return { routes: [...controlRoutes(services), ...agentStateRoutes(services), exportRoute(services)] };
}
