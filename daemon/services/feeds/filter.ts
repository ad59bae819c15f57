/** Which messages concern a subscription or a `wait.feed`. */

import type { Thread } from "../../../actors/records.ts";
import { type AgentContext, checkConditions, compileConditions } from "../../../policy/conditions.ts";
import type { Condition } from "../../../policy/schemas.ts";
import type { Agent } from "../../control/kinds/agents.ts";
import { identities } from "../../control/kinds/identities.ts";
import type { Records } from "../../control/records.ts";
import { invalidFields } from "../../errors.ts";
import { isVisibleTo, type StoredMessage } from "./message.ts";

const isOnEvent = ({ path }: Condition) => path === "event";

/** The policy engine knows no `event`, so a condition on it is tested with the event as the whole input. */
const forEngine = (condition: Condition) => (isOnEvent(condition) ? { ...condition, path: "input" } : condition);

export function checkWhere(where: Condition[] | undefined): void {
  const problems = where ? checkConditions(where.map(forEngine), "where") : [];
  if (problems.length > 0) throw invalidFields(problems);
}

export async function listenerContext(
  records: Records,
  agent: Agent,
  { subject, attributes = {} }: Pick<Thread, "subject" | "attributes">,
): Promise<AgentContext> {
  const identity = await records.find(identities, agent.identity);
  return {
    agent: { id: agent.id, name: agent.name },
    identity: identity && { id: identity.id, name: identity.name, attributes: identity.attributes },
    thread: { subject, attributes },
  };
}

/** An agent never hears its own messages, and a condition that is undetermined does not match. */
export function compileFilter(where: Condition[] | undefined, context: AgentContext) {
  const tests = (where ?? []).map((condition) => {
    const holds = compileConditions([forEngine(condition)]);
    return ({ event, data }: StoredMessage) => holds(isOnEvent(condition) ? event : data, context) === true;
  });
  return (message: StoredMessage) =>
    message.agentId !== context.agent?.id &&
    isVisibleTo(context.thread?.subject, message) &&
    tests.every((test) => test(message));
}
