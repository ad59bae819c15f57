/** The decision workload's roles, as CASL and Cedar would hold them. */

import { createMongoAbility, subject } from "@casl/ability";
import { preparsePolicySet, statefulIsAuthorized } from "@cedar-policy/cedar-wasm/nodejs";
import { type Request, roles } from "../decisions.ts";

const entryOf = (entry) => (typeof entry === "string" ? { tool: entry, where: [] } : entry);
const allows = roles.flatMap(({ allow }) => allow.map(entryOf));
const denies = roles.flatMap(({ deny = [] }) => deny.map(entryOf));
const fieldOf = ({ path }) => path.replace("input.", "");

export function casl() {
  const conditionsOf = (where) =>
    Object.fromEntries(where.map((each) => [fieldOf(each), { [`$${each.op}`]: each.value }]));
  const ability = createMongoAbility([
    ...allows.map(({ tool, where }) => ({
      action: tool,
      subject: "Call",
      conditions: where[0] && conditionsOf(where),
    })),
    ...denies.map(({ tool }) => ({ action: tool, subject: "Call", inverted: true })),
  ]);
  return ({ tool, input }: Request) => ability.can(tool, subject("Call", input));
}

function cedarStatement(effect: string, { tool, where }) {
  const clauses = where.map((each) => {
    const [field, value] = [`context.${fieldOf(each)}`, JSON.stringify(each.value)];
    return `when { ${{ eq: `${field} == ${value}`, lte: `${field} <= ${value}`, in: `${value}.contains(${field})` }[each.op]} }`;
  });
  return `${effect}(principal, action == Action::"${tool}", resource) ${clauses.join(" ")};`;
}

/** Its policies are parsed beforehand. With `indexed`, each tool has a set of only the policies that name it. */
export function cedar(tools: string[], indexed: boolean) {
  for (const id of indexed ? tools : ["all"]) {
    const statements = (effect: string, entries) =>
      entries.filter(({ tool }) => !indexed || tool === id).map((entry) => cedarStatement(effect, entry));
    preparsePolicySet(id, {
      staticPolicies: [...statements("permit", allows), ...statements("forbid", denies)].join("\n"),
    });
  }
  const entity = { type: "Any", id: "any" };
  return ({ tool, input }: Request) => {
    const call = {
      principal: entity,
      action: { type: "Action", id: tool },
      resource: entity,
      context: input,
      entities: [],
    };
    const answer = statefulIsAuthorized({ ...call, preparsedPolicySetId: indexed ? tool : "all" });
    return answer.type === "success" && answer.response.decision === "allow";
  };
}
