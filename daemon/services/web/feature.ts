import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { webFetchTool } from "./fetch.ts";
import { webSearchTool } from "./search.ts";

export function webFeature(services: Services): Feature {
  return { tools: [webFetchTool(services), webSearchTool(services)] };
}
