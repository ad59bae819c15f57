/**
 * Roles and hooks hold a toolset's name. Were it freed, the next toolset to take it would be granted unasked, and a
 * renamed one would slip past its guards.
 */

import { parseSelector } from "../../policy/selector.ts";

export const toolsetHandle = (name: string) => `toolset:${name}`;

/** The handle of the one toolset that a selector names, if it names one. */
export function toolsetNamedBy(selector: string | undefined): string | undefined {
  const { scope, namespace } = parseSelector(selector ?? "") ?? {};
  return scope === "workspace" && namespace !== undefined ? toolsetHandle(namespace) : undefined;
}
