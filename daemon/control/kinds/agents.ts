import Type, { type Static } from "typebox";
import type { Standing } from "../../../actors/ports.ts";
import { Budget } from "../../../policy/budget.ts";
import { invalid } from "../../errors.ts";
import { dueKey } from "../../store/keys.ts";
import { bodySchema, type Kind, type RecordOf } from "../kind.ts";
import { DEFAULT_IDENTITY, identities } from "./identities.ts";
import { profiles } from "./profiles.ts";

const Body = bodySchema({
  profileId: Type.String(),
  identity: Type.Optional(Type.String({ description: "Fixed once the agent exists; `default` if left out" })),
  budget: Type.Optional(Budget),
});

export const agents: Kind<
  Static<typeof Body>,
  { profileId: string; identity: string; budget?: Budget; status: Standing }
> = {
  plural: "agents",
  singular: "agent",
  idPrefix: "agent",
  body: Body,
  shown: { status: Type.Enum(["active", "suspended", "held"]) },
  outsideConfigs: true,
  sticky: ["identity"],

  async build({ profileId, identity = DEFAULT_IDENTITY, budget }, { previous }, { records }) {
    const profile = await records.referenced(profiles, profileId, "profileId");
    const { id } = await records.referenced(identities, identity, "identity");
    if (previous && id !== previous.identity) throw invalid("identity", "never changes; create another agent");
    if (budget?.hard && (budget.maxTokens ?? budget.maxUsd ?? budget.maxTurns) === undefined) {
      throw invalid("budget.hard", "needs a limit to hold to; set maxTokens or maxUsd");
    }
    return { profileId: profile.id, identity: id, budget, status: previous?.status ?? "active" };
  },

  uses: ({ profileId, identity }) => [profileId, identity],

  deleting({ id }, transaction) {
    const address = { workspaceId: transaction.caller.workspaceId, agentId: id };
    transaction.write([[dueKey(0, "eraseAgent", id), JSON.stringify(address)]]);
  },
};
export type Agent = RecordOf<typeof agents>;
