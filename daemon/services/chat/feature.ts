import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";

export function chatFeature(_services: Services): Feature {
  return {};
}
