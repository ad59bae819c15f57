import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import { roleTools } from "./tools.ts";

export function delegationFeature({ control }: Services): Feature {
  return { tools: roleTools(control) };
}
