/** The control plane's side of admission: it picks the model, freezes the configuration and signs the snapshot. */

import { LRUCache } from "lru-cache";
import type { AdmissionPort, AdmissionRequest } from "../../actors/ports.ts";
import type { TurnError } from "../../actors/records.ts";
import { canonicalJson, sha256 } from "../../policy/canonical-json.ts";
import type { FrozenModel } from "../../policy/model-entry.ts";
import { signSnapshot } from "../../policy/snapshot.ts";
import { signingKeyIn } from "../ed25519.ts";
import type { Keyring } from "../keyring.ts";
import { keys } from "../store/keys.ts";
import type { Store } from "../store/store.ts";
import type { Control } from "./control.ts";
import type { Agent } from "./kinds/agents.ts";
import { type Current, createResolutions } from "./resolutions.ts";

const PASS_OVER_MS = 30_000;

export function createAdmission(store: Store, control: Control, keyring: Keyring) {
  const { findAgent, cached, resolve } = createResolutions(control);
  const failing = new LRUCache<string, true>({ max: 10_000, ttl: PASS_OVER_MS });

  /** A model that has just failed, or that cannot be charged, gives way to the next real one, if there is any. */
  function pickModel(workspaceId: string, { config, candidates }: Current): FrozenModel | null | TurnError {
    const [first] = candidates;
    if (first === undefined || first.api === "script") return first ?? null;
    const usable = candidates.filter(
      ({ api, price }) => api !== "script" && (price || config.budget?.maxUsd === undefined),
    );
    const message = `The agent's budget has maxUsd, and model ${first.name} has no price. Give it one.`;
    return (
      usable.find(({ name }) => !failing.has(`${workspaceId}/${name}`)) ??
      usable[0] ?? { code: "model_unpriced", message }
    );
  }

  function digestOf(workspaceId: string, current: Current, model: FrozenModel | null): string {
    let digest = current.digests.get(model);
    if (digest === undefined) {
      const text = canonicalJson({ ...current.config, model });
      digest = sha256(text, "hex");
      store.stage([[keys.configs(workspaceId) + digest, text]]);
      current.digests.set(model, digest);
    }
    return digest;
  }

  function sign(request: AdmissionRequest, agent: Agent, current: Current): { jws: string } | { error: TurnError } {
    const model = pickModel(request.workspaceId, current);
    if (model && "code" in model) return { error: model };
    const configSha256 = digestOf(request.workspaceId, current, model);
    const claims = { agentName: agent.name, configSha256, iat: Math.floor(Date.now() / 1000), ...request };
    return { jws: signSnapshot(claims, signingKeyIn(keyring.keySet())) };
  }

  const port: AdmissionPort = {
    standing: async ({ workspaceId, agentId }) => (await findAgent(workspaceId, agentId))?.status ?? "suspended",

    async admit(request) {
      const resolved = await resolve(request.workspaceId, request.agentId);
      if (resolved === undefined) return { error: { code: "agent_not_found", message: "The agent has been deleted." } };
      return sign(request, resolved.agent, resolved.current);
    },

    passOver: (workspaceId, model) => void failing.set(`${workspaceId}/${model}`, true),
  };

  return {
    ...port,
    /** Signs a snapshot only if the configuration is already frozen, and so never waits for an edit. */
    async admitAhead(request: AdmissionRequest): Promise<string | undefined> {
      const agent = await findAgent(request.workspaceId, request.agentId);
      const current = agent && cached(request.workspaceId, agent);
      const admission = current && sign(request, agent, current);
      return admission && "jws" in admission ? admission.jws : undefined;
    },
    /** The configuration that a turn admitted now would get. */
    preview: async (workspaceId: string, agentId: string) => (await resolve(workspaceId, agentId))?.current.config,
  };
}
export type Admission = ReturnType<typeof createAdmission>;
