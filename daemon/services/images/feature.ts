import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { generateTool } from "./generate.ts";

export function imagesFeature(services: Services): Feature {
  return { tools: [generateTool(services)] };
}
