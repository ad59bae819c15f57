import { describeField } from "./input-schema.ts";
import { didYouMean, type Problem } from "./problem.ts";
import { checkRules, parseRules } from "./rules.ts";
import type { RoleRules } from "./schemas.ts";
import { matchesSelector } from "./selector.ts";

/** The built-ins and the workspace's tools by id, each with the JSON Schema of its input. */
export type Catalog = ReadonlyMap<string, { input: Record<string, unknown> }>;

/** A role with problems must not be saved. One with only warnings is legal, but suspect. */
export function checkRole(rules: RoleRules, catalog: Catalog): { problems: Problem[]; warnings: Problem[] } {
  const problems = checkRules(rules);
  const warnings: Problem[] = [];
  if (problems.length > 0) return { problems, warnings };
  const parsed = parseRules(rules);
  for (const list of ["allow", "deny"] as const) {
    for (const { index, selector, conditions } of parsed[list]) {
      const path = `${list}[${index}]`;
      const tools = [...catalog].filter(([id]) => matchesSelector(selector, id));
      if (tools.length === 0 && selector.namespace) {
        const message = `${selector.text} matches no tool${didYouMean(selector.text, catalog.keys())}`;
        (selector.scope === "builtin" ? problems : warnings).push({ path, message });
      }
      for (const [place, { path: field }] of conditions.entries()) {
        if (field.root !== "input" || tools.length === 0) continue;
        if (tools.some(([, { input }]) => describeField(input, field.steps).present)) continue;
        warnings.push({ path: `${path}.where[${place}].path`, message: `${selector.text} has no ${field.text}` });
      }
    }
  }
  return { problems, warnings };
}
