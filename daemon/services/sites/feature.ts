import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";

export function sitesFeature(_services: Services): Feature {
  return {};
}
