import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { waitRoutes } from "./routes.ts";
import { waitTools } from "./tools.ts";

export function waitsFeature(services: Services): Feature {
  return { tools: waitTools, routes: waitRoutes(services), due: { wait: services.waits.expire } };
}
