import Type, { type Static } from "typebox";
import { inUse, invalid, MAX_USERS_NAMED } from "../../errors.ts";
import { feedKeys } from "../../store/feed-keys.ts";
import { dueKey } from "../../store/keys.ts";
import { bodySchema, type Kind } from "../kind.ts";
import type { Transaction } from "../transaction.ts";
import { agents } from "./agents.ts";

const Verify = Type.Enum(["bearer", "github", "standard-webhooks"]);
export type Verify = Static<typeof Verify>;

const Secret = Type.String({
  maxLength: 1024,
  pattern: "^\\S(.*\\S)?$",
  "x-rule": "must be one line, with no white space at either end",
  description: "Write-only. Left out, the stored one is kept",
});

const Body = bodySchema({
  ingest: Type.Optional(
    Type.Object(
      { verify: Verify, secret: Type.Optional(Secret) },
      { additionalProperties: false, description: "Takes webhooks at /v1/ingest/{workspace}/{feed}" },
    ),
  ),
});

/** Such a secret is its key in base64, after an optional `whsec_`. */
export function standardWebhooksKey(secret: string): Buffer | undefined {
  const [, base64] = /^(?:whsec_)?([A-Za-z0-9+/]{4,}={0,2})$/.exec(secret) ?? [];
  return base64 === undefined ? undefined : Buffer.from(base64, "base64");
}

async function subscribersOf(feedId: string, { caller, store, draft, records }: Transaction) {
  const prefix = feedKeys.listeners({ workspaceId: caller.workspaceId, feedId });
  const entries = new Map<string, string | null>(await store.range({ prefix }));
  for (const [key, value] of draft.writes) if (key.startsWith(prefix)) entries.set(key.slice(prefix.length), value);
  const subscriptions = [...entries].filter(([id, value]) => value !== null && id.startsWith("sub_"));
  return Promise.all(
    subscriptions.slice(0, MAX_USERS_NAMED).map(async ([id, address]) => {
      const agent = await records.find(agents, JSON.parse(String(address)).agentId);
      return { kind: "subscription", id, name: `${agent?.name}/${id}` };
    }),
  );
}

export const feeds: Kind<Static<typeof Body>, { ingest?: { verify: Verify }; hidden?: { sealed: string } }> = {
  plural: "feeds",
  singular: "feed",
  idPrefix: "feed",
  body: Body,
  shown: { ingest: Type.Optional(Type.Object({ verify: Verify })) },
  outsideConfigs: true,

  build({ ingest }, { previous }, { records }) {
    if (ingest === undefined) return {};
    const { vault } = records.facilities;
    const { verify, secret } = ingest;
    const stored = previous?.ingest?.verify === verify ? previous.hidden : undefined;
    if (stored && (secret === undefined || secret === vault.open(stored.sealed))) {
      return { ingest: { verify }, hidden: stored };
    }
    if (secret === undefined) throw invalid("ingest.secret", `is required, since none is stored for ${verify}`);
    if (verify === "standard-webhooks" && !standardWebhooksKey(secret)) {
      throw invalid("ingest.secret", "must be the sender's signing secret: whsec_ and then base64");
    }
    return { ingest: { verify }, hidden: { sealed: vault.seal(secret) } };
  },

  async deleting({ id, name }, transaction) {
    const users = await subscribersOf(id, transaction);
    if (users.length > 0) throw inUse("feed", name, users);
    const address = { workspaceId: transaction.caller.workspaceId, feedId: id };
    transaction.write([[dueKey(0, "eraseFeed", id), JSON.stringify(address)]]);
  },
};
