import type { Feature } from "../../feature.ts";
import { deferredAfterRestore } from "../backup/deferral.ts";
import type { Services } from "../services.ts";
import { createWebhooks } from "../webhooks/delivery.ts";
import { activityRoutes } from "./activity-routes.ts";
import { historyRoutes } from "./history-routes.ts";
import { turnRoutes } from "./routes.ts";

export function turnsFeature(services: Services): Feature {
  return {
    routes: [...turnRoutes(services), ...historyRoutes(services), ...activityRoutes(services)],
    due: { notice: deferredAfterRestore(services, createWebhooks(services)) },
  };
}
