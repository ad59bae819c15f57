import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { threadEventRoutes } from "./event-routes.ts";
import { threadRoutes } from "./routes.ts";

export function threadsFeature(services: Services): Feature {
  return { routes: [...threadRoutes(services), ...threadEventRoutes(services)], due: services.erasure.handlers };
}
