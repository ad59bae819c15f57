/** A change to a role that an agent makes. It lands only if it gives nobody a call that the agent could not make. */

import { checkDelegation } from "../../../policy/delegation.ts";
import { describeProblems } from "../../../policy/problem.ts";
import type { RoleRules } from "../../../policy/schemas.ts";
import { contextOf, type Snapshot } from "../../../policy/snapshot.ts";
import type { Control } from "../../control/control.ts";
import { rolesOf } from "../../control/freeze.ts";
import { agents } from "../../control/kinds/agents.ts";
import { identities } from "../../control/kinds/identities.ts";
import { profiles } from "../../control/kinds/profiles.ts";
import type { Records } from "../../control/records.ts";
import type { Transaction } from "../../control/transaction.ts";
import { WritError } from "../../errors.ts";
import type { BuiltinCall } from "../../gateways/action/builtin.ts";

type NamedRules = RoleRules & { name: string };
type Writer = Parameters<typeof checkDelegation>[1];

interface RoleChange {
  before?: NamedRules;
  after?: NamedRules;
  /** What the model is told. */
  output: object;
}

async function writerAsItStands(snapshot: Snapshot, records: Records): Promise<Writer> {
  const { id, name, profileId, identity, status } = await records.get(agents, snapshot.claims.agentId);
  if (status === "suspended") throw new WritError("forbidden", "A suspended agent cannot change roles");
  return {
    roles: await rolesOf(await records.get(profiles, profileId), records),
    context: { agent: { id, name }, identity: await records.get(identities, identity) },
  };
}

/** Files and requests pick roles by name, so moving rules to another name is deleting one role and creating another. */
function stepsOf({ before, after }: RoleChange) {
  const rules = (role?: NamedRules) => role && { allow: role.allow, deny: role.deny };
  if (before?.name === after?.name) return [{ before: rules(before), after: rules(after) }];
  return [{ before: rules(before) }, { after: rules(after) }];
}

export function writeRole(
  control: Control,
  call: BuiltinCall,
  write: (transaction: Transaction) => Promise<RoleChange>,
) {
  const { snapshot } = call;
  const { workspaceId, agentId, agentName, turnId } = snapshot.claims;
  const caller = { workspaceId, name: `agent:${agentName}`, operator: false, turn: { agentId, turnId } };
  return control.transact(caller, async (transaction) => {
    const { records } = transaction;
    // Read before the write, which may be to one of the writer's own roles and must not vouch for itself.
    const writers = [
      { roles: snapshot.config.roles, context: contextOf(snapshot) },
      await writerAsItStands(snapshot, records),
    ];
    const change = await write(transaction);
    for (const writer of writers) {
      const problems = stepsOf(change).flatMap((step) => checkDelegation(step, writer, records.facilities.builtins));
      if (problems.length > 0) throw new WritError("forbidden", describeProblems(problems));
    }
    transaction.write(call.once(change.output));
    return change.output;
  });
}
