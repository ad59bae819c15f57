import type { Problem } from "./problem.ts";
import { type Catalog, reviewRole } from "./review-role.ts";
import { checkRules, parseRules } from "./rules.ts";
import type { RoleRules } from "./schemas.ts";

export type { Catalog };

/** A role with problems must not be saved. One with only warnings is legal, but suspect. */
export function checkRole(rules: RoleRules, catalog: Catalog): { problems: Problem[]; warnings: Problem[] } {
  const problems = checkRules(rules);
  const warnings: Problem[] = [];
  if (problems.length > 0) return { problems, warnings };
  for (const { code, path, message } of reviewRole(parseRules(rules), catalog)) {
    // A toolset may be registered after the role that names it, but the built-ins are all there are.
    (code === "unknown-builtin" ? problems : warnings).push({ path, message });
  }
  return { problems, warnings };
}
