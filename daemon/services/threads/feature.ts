import { threadRoutes } from "../../api/routes/threads.ts";
import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";

export function threadsFeature(services: Services): Feature {
  return { routes: threadRoutes(services), due: services.erasure.handlers };
}
