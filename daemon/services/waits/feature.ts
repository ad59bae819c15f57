import { waitRoutes } from "../../api/routes/waits.ts";
import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { waitTools } from "./tools.ts";

export function waitsFeature(services: Services): Feature {
  return { tools: waitTools, routes: waitRoutes(services), due: { wait: services.waits.expire } };
}
