/** Each agent's configuration as it stands, worked out once for each edit of its workspace. */

import { LRUCache } from "lru-cache";
import type { FrozenModel } from "../../policy/model-entry.ts";
import type { Control } from "./control.ts";
import { type Resolution, resolveConfig } from "./freeze.ts";
import { type Agent, agents } from "./kinds/agents.ts";
import { ROOT, workspaces } from "./kinds/workspaces.ts";

const CACHED_TOOLS = 200_000;

export interface Current extends Resolution {
  generation: number;
  /** The digest of the stored configuration for each model that has been picked. */
  digests: Map<FrozenModel | null, string>;
}

const sharedKey = ({ profileId, identity, budget }: Agent) => `${profileId}/${identity}/${JSON.stringify(budget)}`;

export function createResolutions(control: Control) {
  const cache = new LRUCache<string, Current>({
    maxSize: CACHED_TOOLS,
    sizeCalculation: ({ config }) => config.tools.length + 50,
  });

  async function findAgent(workspaceId: string, agentId: string): Promise<Agent | undefined> {
    const exists = await control.records(ROOT).find(workspaces, workspaceId);
    return exists && control.records(workspaceId).find(agents, agentId);
  }

  /** Agents that share a profile, an identity and a budget share one configuration. */
  function cached(workspaceId: string, agent: Agent): Current | undefined {
    const current = cache.get(sharedKey(agent));
    return current?.generation === control.generation(workspaceId) ? current : undefined;
  }

  async function resolve(
    workspaceId: string,
    agentId: string,
  ): Promise<{ agent: Agent; current: Current } | undefined> {
    const known = await findAgent(workspaceId, agentId);
    const hit = known && cached(workspaceId, known);
    if (hit) return { agent: known, current: hit };
    return control.consistently(workspaceId, async (records) => {
      const agent = await findAgent(workspaceId, agentId);
      if (agent === undefined) return undefined;
      const generation = control.generation(workspaceId);
      const current = cached(workspaceId, agent) ?? {
        ...(await resolveConfig(agent, records)),
        generation,
        digests: new Map(),
      };
      cache.set(sharedKey(agent), current);
      return { agent, current };
    });
  }

  return { findAgent, cached, resolve };
}
