/** Refuses a hook that could never act as its author meant. */

import { checkRole } from "../../../policy/check-role.ts";
import { checkConditions } from "../../../policy/conditions.ts";
import type { Hook } from "../../../policy/hook.ts";
import { type FieldProblem, invalid, invalidFields } from "../../errors.ts";
import { checkUrl } from "../../validation.ts";
import { catalogOf } from "../catalog.ts";
import type { Records } from "../records.ts";
import { connectionName } from "./connections.ts";

const ACTIONS: Record<Hook["on"], Hook["do"][]> = {
  "turn.start": ["block", "note", "notify"],
  "tool.before": ["block", "ask", "rewrite"],
  "tool.after": ["rewrite"],
  "wait.open": ["notify"],
  "turn.end": ["notify"],
};

const FIELDS: Record<Hook["do"], { required: (keyof Hook)[]; optional: (keyof Hook)[] }> = {
  block: { required: [], optional: ["message"] },
  ask: { required: [], optional: ["message", "timeoutSeconds"] },
  rewrite: { required: ["expr"], optional: [] },
  note: { required: ["expr"], optional: [] },
  notify: { required: ["url"], optional: ["connection", "body"] },
};

function checkFields(hook: Hook, at: string): void {
  if (!ACTIONS[hook.on].includes(hook.do)) {
    throw invalid(`${at}.do`, `a hook on ${hook.on} can do ${ACTIONS[hook.on].join(" or ")}, and not ${hook.do}`);
  }
  const { required, optional } = FIELDS[hook.do];
  const known = ["on", "do", "where", "unless", "when", ...(hook.on.startsWith("turn.") ? [] : ["tool"])];
  const missing = required.find((field) => hook[field] === undefined);
  if (missing) throw invalid(`${at}.${missing}`, `is required for ${hook.do}`);
  const stray = Object.keys(hook).find((field) => ![...known, ...required, ...optional].includes(field));
  if (stray) throw invalid(`${at}.${stray}`, `means nothing for ${hook.do} on ${hook.on}; remove it`);
}

/** A hook's selector is held to the same rules as a role's, so that a misspelt one cannot leave a guard idle. */
function checkSelector({ tool }: Hook, at: string, catalog: Parameters<typeof checkRole>[1]) {
  const { problems, warnings } = checkRole({ allow: tool === undefined ? [] : [tool] }, catalog);
  const here = ({ message }: FieldProblem) => ({ path: `${at}.tool`, message });
  return { problems: problems.map(here), warnings: warnings.map(here) };
}

export async function checkedHook(hook: Hook, index: number, records: Records): Promise<Hook> {
  const at = `hooks[${index}]`;
  checkFields(hook, at);
  checkUrl(`${at}.url`, hook.url);
  const problems = [
    ...checkSelector(hook, at, records.facilities.builtins).problems,
    ...checkConditions(hook.where ?? [], `${at}.where`).filter(() => hook.where),
    ...checkConditions(hook.unless ?? [], `${at}.unless`).filter(() => hook.unless),
  ];
  for (const field of ["when", "expr", "body"] as const) {
    const message = hook[field] && (await records.facilities.checkExpression(hook[field]));
    if (message) problems.push({ path: `${at}.${field}`, message });
  }
  if (problems.length > 0) throw invalidFields(problems);
  return { ...hook, connection: await connectionName(hook.connection, `${at}.connection`, records) };
}

export async function hookWarnings(hooks: Hook[], records: Records): Promise<FieldProblem[]> {
  if (hooks.every(({ tool }) => tool === undefined)) return [];
  const catalog = await catalogOf(records);
  return hooks.flatMap((hook, index) => checkSelector(hook, `hooks[${index}]`, catalog).warnings);
}
