/** The access that a change moves, as `policy what-if`, `apply --dry-run` and `delete` print it. */

import type { Hook } from "../../../../policy/hook.ts";
import type { Condition } from "../../../../policy/schemas.ts";
import { shortName } from "../../../../policy/tool-names.ts";
import type { AccessChange } from "../../../control/policies.ts";
import { conditionsText } from "../../describe.ts";
import { oneLine } from "../../safe-text.ts";

const MAX_AGENTS_NAMED = 10;

const terms = ({ where }: { where?: Condition[][] }) =>
  where ? `where ${where.map(conditionsText).join(", or where ")}` : "";

function hookText({ do: action, tool = "tool:*", where, unless, when, expr }: Hook): string {
  const parts = [
    where && `where ${conditionsText(where)}`,
    unless && `unless ${conditionsText(unless)}`,
    when && `when ${when}`,
  ];
  return [`hook: ${action} on ${shortName(tool)}`, ...parts, expr && `to ${expr}`].filter(Boolean).join(" ");
}

function linesOf({ agents, gained, lost, changed, hooksAdded, hooksRemoved, attributes }: AccessChange): string[] {
  const more = agents.length > MAX_AGENTS_NAMED ? ` and ${agents.length - MAX_AGENTS_NAMED} more` : "";
  return [
    `${agents.slice(0, MAX_AGENTS_NAMED).join(", ")}${more}:`,
    ...gained.map((held) => `  gains    ${shortName(held.tool)} ${terms(held)}`),
    ...lost.map((held) => `  loses    ${shortName(held.tool)} ${terms(held)}`),
    ...changed.flatMap(({ tool, direction, before, after }) => [
      `  ${{ wider: "widens ", narrower: "narrows", different: "changes" }[direction]}  ${shortName(tool)}`,
      `    from   ${terms(before) || "any input"}`,
      `    to     ${terms(after) || "any input"}`,
    ]),
    ...hooksRemoved.map((hook) => `  drops    ${hookText(hook)}`),
    ...hooksAdded.map((hook) => `  adds     ${hookText(hook)}`),
    ...attributes.map((name) => `  changes  identity.attributes.${name}`),
  ];
}

export function accessLines(access: AccessChange[]): string[] {
  if (access.length === 0) return ["No agent's access changes."];
  return access.flatMap(linesOf).map((line) => oneLine(line).trimEnd());
}
