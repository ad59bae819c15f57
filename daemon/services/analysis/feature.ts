import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { analysisRoutes } from "./routes.ts";

export function analysisFeature(services: Services): Feature {
  return { routes: analysisRoutes(services) };
}
