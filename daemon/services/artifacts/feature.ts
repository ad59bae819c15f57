import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { fileEraser } from "./eraser.ts";
import { artifactRoutes } from "./routes.ts";
import { artifactTools } from "./tools.ts";

export function artifactsFeature(services: Services): Feature {
  return { tools: artifactTools(services), routes: artifactRoutes(services), eraser: fileEraser(services) };
}
