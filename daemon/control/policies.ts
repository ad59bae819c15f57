/** What governs every agent's calls at one moment, and how that differs between two moments. */

import { isDeepStrictEqual } from "node:util";
import Type, { type Static } from "typebox";
import { toolboxOf } from "../../actors/toolbox.ts";
import type { Access } from "../../policy/access.ts";
import { diffAccess } from "../../policy/access-diff.ts";
import type { FrozenConfig } from "../../policy/frozen-config.ts";
import { Hook } from "../../policy/hook.ts";
import { Condition } from "../../policy/schemas.ts";
import { resolveConfig } from "./freeze.ts";
import { type Agent, agents } from "./kinds/agents.ts";
import { identities } from "./kinds/identities.ts";
import { profiles } from "./kinds/profiles.ts";
import type { Records } from "./records.ts";

export interface Policy {
  agent: { id: string; name: string };
  identity: FrozenConfig["identity"];
  /** Shared by agents with the same roles and hooks, so only those and its tools are sure to be this agent's. */
  config: FrozenConfig;
}

/** By agent id. */
export type Policies = ReadonlyMap<string, Policy>;

export async function policiesOf(records: Records): Promise<Policies> {
  const [byProfile, byRules] = [new Map<string, FrozenConfig>(), new Map<string, FrozenConfig>()];
  async function configOf(agent: Agent): Promise<FrozenConfig> {
    const { roleIds, hooks } = await records.get(profiles, agent.profileId);
    const rules = JSON.stringify([roleIds, hooks]);
    const config = byRules.get(rules) ?? (await resolveConfig(agent, records)).config;
    byRules.set(rules, config);
    byProfile.set(agent.profileId, config);
    return config;
  }
  const policies = new Map<string, Policy>();
  for (const agent of await records.all(agents)) {
    const config = byProfile.get(agent.profileId) ?? (await configOf(agent));
    const { id, name, attributes } = await records.get(identities, agent.identity);
    policies.set(agent.id, { agent: { id: agent.id, name: agent.name }, identity: { id, name, attributes }, config });
  }
  return policies;
}

const Holding = Type.Object({
  access: Type.Enum(["allowed", "conditional"]),
  where: Type.Optional(Type.Array(Type.Array(Condition), { description: "A call must pass all of any one list" })),
});
const Held = Type.Object({ tool: Type.String(), ...Holding.properties });

export const AccessChange = Type.Object({
  agents: Type.Array(Type.String(), { description: "The names of the agents that change in this same way" }),
  gained: Type.Array(Held),
  lost: Type.Array(Held),
  changed: Type.Array(
    Type.Object({
      tool: Type.String(),
      direction: Type.Enum(["wider", "narrower", "different"]),
      before: Holding,
      after: Holding,
    }),
  ),
  hooksAdded: Type.Array(Hook, { description: "Only hooks on tool.before, which decide calls" }),
  hooksRemoved: Type.Array(Hook),
  attributes: Type.Array(Type.String(), { description: "Identity attributes that change and that a rule may read" }),
});
export type AccessChange = Static<typeof AccessChange>;

export const callHooks = (config: FrozenConfig | undefined): Hook[] =>
  config?.hooks.filter(({ on }) => on === "tool.before") ?? [];

/** Errs towards yes: any mention counts, and so does any expression, which can reach a field without naming it. */
export function mayRead(root: "identity" | "thread" | "turn", grants: unknown[], hooks: Hook[] = []): boolean {
  return hooks.some(({ when, expr }) => when ?? expr) || JSON.stringify([grants, hooks]).includes(root);
}

/** A role may allow a tool that does not exist, or that its toolset leaves out, and nobody can call that. */
function callable(config: FrozenConfig | undefined): Pick<Access, "reach"> {
  return {
    reach(tool) {
      const toolbox = config && toolboxOf(config);
      return toolbox?.find(tool) ? toolbox.access.reach(tool) : { access: "none", grants: [] };
    },
  };
}

function changedAttributes(before: Policy | undefined, after: Policy): string[] {
  const [old, current] = [before?.identity.attributes, after.identity.attributes];
  if (old === undefined || isDeepStrictEqual(old, current)) return [];
  if (!mayRead("identity", after.config.conditionalGrants, callHooks(after.config))) return [];
  return Object.keys({ ...old, ...current }).filter((name) => !isDeepStrictEqual(old[name], current[name]));
}

function diffConfigs(before: FrozenConfig | undefined, after: FrozenConfig) {
  const idsOf = (config: FrozenConfig | undefined) => config?.tools.map(({ id }) => id) ?? [];
  const [had, has] = [idsOf(before), idsOf(after)];
  // A change leaves most profiles as they were, and comparing their access tool by tool would be most of the work.
  const isSame = isDeepStrictEqual([before?.roles, had], [after.roles, has]);
  const onlyIn = (hooks: Hook[], others: Hook[]) =>
    hooks.filter((hook) => !others.some((other) => isDeepStrictEqual(hook, other)));
  return {
    ...diffAccess(callable(before), callable(after), isSame ? [] : [...had, ...has].sort()),
    hooksAdded: onlyIn(callHooks(after), callHooks(before)),
    hooksRemoved: onlyIn(callHooks(before), callHooks(after)),
  };
}

/** A new agent gains all that it holds. One that is gone, or whose access stays the same, is left out. */
export function accessChanges(before: Policies, after: Policies): AccessChange[] {
  const changes = new Map<string, AccessChange>();
  for (const [id, policy] of after) {
    const old = before.get(id);
    const attributes = changedAttributes(old, policy);
    const key = JSON.stringify([old?.config.profile.id, policy.config.profile.id, attributes]);
    const change = changes.get(key) ?? { agents: [], ...diffConfigs(old?.config, policy.config), attributes };
    changes.set(key, change);
    change.agents.push(policy.agent.name);
  }
  return [...changes.values()].filter(({ agents: _agents, ...lists }) => Object.values(lists).flat().length > 0);
}

/** Makes a change through `records`' transaction, and gives its result with the access that it moves. */
export async function withAccessChanges<Result extends object | void>(records: Records, change: () => Promise<Result>) {
  const before = await policiesOf(records);
  const result = await change();
  return { ...result, access: accessChanges(before, await policiesOf(records)) };
}
