import { memoryRoutes } from "../../api/routes/memory.ts";
import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { memoryTools } from "./tools.ts";

export function memoryFeature(services: Services): Feature {
  return { tools: memoryTools(services.memory, services.store), routes: memoryRoutes(services) };
}
