/** Works out an agent's configuration from the records as they stand. */

import { IMAGE_TOOL } from "../../actors/image-cost.ts";
import { compileAccess } from "../../policy/access.ts";
import type { FrozenConfig, FrozenRole, FrozenTool } from "../../policy/frozen-config.ts";
import type { FrozenModel } from "../../policy/model-entry.ts";
import { selectorOf } from "../../policy/selector.ts";
import { catalogOf } from "./catalog.ts";
import type { Agent } from "./kinds/agents.ts";
import { identities } from "./kinds/identities.ts";
import { type Model, models, selectModels } from "./kinds/models.ts";
import { type Profile, profiles } from "./kinds/profiles.ts";
import { roles } from "./kinds/roles.ts";
import { toolsets } from "./kinds/toolsets.ts";
import type { Records } from "./records.ts";

export async function rolesOf({ roleIds }: Profile, records: Records): Promise<FrozenRole[]> {
  const held = await Promise.all(roleIds.map((id) => records.get(roles, id)));
  return held.map(({ id, name, version, allow, deny }) => ({ id, name, version, allow, deny }));
}

function frozenModel(model: Model): FrozenModel {
  const {
    id: _id,
    version: _version,
    createdAt: _created,
    updatedAt: _updated,
    managedBy: _by,
    trusted,
    ...entry
  } = model;
  return { ...entry, trusted: trusted?.includes(model.baseUrl) === true };
}

/** The first that the profile selects or, failing that, the catalog's first by name. */
function imageModelOf(profile: Profile, catalog: Model[]): FrozenModel | undefined {
  const [model] = selectModels([...profile.models, "*"], catalog, ({ api }) => api === "openai-images");
  return model && frozenModel(model);
}

/** All that comes before the dot, which a selector that spans namespaces lacks. */
const namespaceOf = (selector: string) => selector.slice(0, Math.max(0, selector.indexOf(".")));

/** Spares deciding on each tool of the many toolsets that these roles never mention. */
async function toolsNamedBy(held: FrozenRole[], records: Records): Promise<FrozenTool[]> {
  const named = new Set(held.flatMap(({ allow }) => allow.map((entry) => namespaceOf(selectorOf(entry)))));
  const tools = [...(await catalogOf(records)).values()];
  return named.has("") ? tools : tools.filter(({ id }) => named.has(namespaceOf(id)));
}

export interface Resolution {
  /** It has the first of the candidates as its model. */
  config: FrozenConfig;
  /** The models that the profile selects, best first. */
  candidates: FrozenModel[];
}

export async function resolveConfig(
  agent: Pick<Agent, "profileId" | "identity" | "budget">,
  records: Records,
): Promise<Resolution> {
  const profile = await records.get(profiles, agent.profileId);
  const identity = await records.get(identities, agent.identity);
  const held = await rolesOf(profile, records);
  const access = compileAccess(held);
  const reached = (await toolsNamedBy(held, records))
    .map((tool) => ({ tool, ...access.reach(tool.id) }))
    .filter(({ access }) => access === "allowed" || access === "conditional");
  const ids = reached.map(({ tool }) => tool.id);
  const namespaces = new Set(ids.map(namespaceOf));
  const catalog = await records.derived(models, () => records.all(models));
  const candidates = selectModels(profile.models, catalog).map(frozenModel);
  const config: FrozenConfig = {
    profile: { id: profile.id, name: profile.name, version: profile.version },
    model: candidates[0] ?? null,
    imageModel: ids.includes(IMAGE_TOOL) ? imageModelOf(profile, catalog) : undefined,
    systemPrompt: profile.systemPrompt,
    hooks: profile.hooks,
    trustedUrls: profile.trusted ?? [],
    maxSteps: profile.maxSteps,
    outputSchema: profile.outputSchema,
    budget: agent.budget ?? null,
    identity: { id: identity.id, name: identity.name, attributes: identity.attributes },
    roles: held,
    builtinTools: ids.filter((id) => id.startsWith("tool:builtin:")),
    toolsets: (await records.derived(toolsets, () => records.all(toolsets)))
      .filter(({ name }) => namespaces.has(`tool:workspace:${name}`))
      .map(({ id, name, kind, version }) => ({ id, name, kind, version })),
    conditionalGrants: reached
      .filter(({ access }) => access === "conditional")
      .flatMap(({ tool, grants }) => grants.map(({ role, where = [] }) => ({ tool: tool.id, role, where }))),
    tools: reached.map(({ tool }) => tool),
  };
  return { config, candidates };
}
