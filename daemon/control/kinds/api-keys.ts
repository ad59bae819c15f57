import { randomBytes } from "node:crypto";
import Type, { type Static } from "typebox";
import { sha256 } from "../../../policy/canonical-json.ts";
import { SCOPES } from "../../caller.ts";
import { invalid } from "../../errors.ts";
import { parseInstant } from "../../validation.ts";
import { bodySchema, type Kind } from "../kind.ts";
import { agents } from "./agents.ts";

const Body = bodySchema({
  scopes: Type.Optional(Type.Array(Type.Enum(SCOPES), { minItems: 1, description: "All-powerful when left out" })),
  agentId: Type.Optional(Type.String({ description: "Confines the key to its own threads with this agent" })),
  expiresAt: Type.Optional(Type.String()),
});
type Body = Static<typeof Body>;

/** Where the workspace and the id of the key with this text are found. Only its digest is ever stored. */
export const apiKeyIndex = (key: string) => `key/${sha256(key, "base64url")}`;

export const apiKeys: Kind<Body, Omit<Body, "name"> & { hidden: { index: string } }> = {
  plural: "api-keys",
  singular: "API key",
  idPrefix: "key",
  body: Body,
  shown: { key: Type.Optional(Type.String({ description: "Shown once, when the key is made" })) },
  outsideConfigs: true,

  async build({ scopes, agentId, expiresAt }, { previous, reveal }, { records }) {
    const agent = agentId === undefined ? undefined : await records.referenced(agents, agentId, "agentId");
    if (agent && scopes && !scopes.includes("turns")) {
      throw invalid("scopes", "a key that is bound to an agent can only run turns; add turns, or leave scopes out");
    }
    const expiry = expiresAt === undefined ? undefined : parseInstant("expiresAt", expiresAt);
    if (!previous && expiry && expiry.getTime() <= Date.now()) throw invalid("expiresAt", "is in the past");
    const key = `writ_${randomBytes(32).toString("base64url")}`;
    if (!previous) reveal({ key });
    const hidden = previous?.hidden ?? { index: apiKeyIndex(key) };
    return { scopes, agentId: agent?.id, expiresAt: expiry?.toISOString(), hidden };
  },

  uses: ({ agentId }) => [agentId],
  indexes: ({ id, hidden }, workspaceId) => [[hidden.index, JSON.stringify({ workspaceId, id })]],
};
