/** What `get` and `delete` can reach, and the columns in which each is shown. */

export interface KindView {
  plural: string;
  singular: string;
  /** A `record` has a name in the workspace. An `agent`'s thing needs `--agent`, and `either` may have it. */
  scope: "record" | "workspace" | "agent" | "either";
  /** Fields by dotted path. The first identifies the item. */
  columns: string[];
  /** It can be listed, and neither read singly nor deleted. */
  listOnly?: true;
}

const record = (singular: string, columns: string[], plural = `${singular}s`): KindView => ({
  plural,
  singular,
  scope: "record",
  columns: ["name", ...columns],
});

const ofAgent = (singular: string, columns: string[], scope: KindView["scope"] = "agent"): KindView => ({
  plural: `${singular}s`,
  singular,
  scope,
  columns,
});

export const KINDS: KindView[] = [
  record("agent", ["status", "profileId", "identity", "budget"]),
  record("profile", ["version", "models", "roleIds"]),
  record("role", ["version", "allow", "deny"]),
  record("toolset", ["kind", "status", "toolCount", "connection", "error.message"]),
  record("model", ["api", "model", "tags", "baseUrl"]),
  record("connection", ["auth.type", "owner", "hosts"]),
  record("identity", ["attributes"], "identities"),
  record("feed", ["ingest.verify", "createdAt"]),
  record("api-key", ["scopes", "agentId", "expiresAt", "createdAt"]),
  record("workspace", ["id", "createdAt"]),
  { plural: "tools", singular: "tool", scope: "workspace", columns: ["id", "effect", "description"], listOnly: true },
  {
    plural: "audit",
    singular: "audit",
    scope: "workspace",
    columns: ["at", "by", "action", "kind", "name", "version"],
    listOnly: true,
  },
  ofAgent("turn", ["id", "agentId", "status", "trigger", "createdAt", "output"], "either"),
  ofAgent("thread", ["id", "subject", "createdAt"]),
  ofAgent("schedule", ["id", "name", "cron", "timezone", "everySeconds", "nextAt", "fired", "waitingOn"]),
  ofAgent("subscription", ["id", "name", "feed", "behind", "waitingOn", "where"]),
  { ...ofAgent("memory", ["key", "value"], "either"), plural: "memory" },
  { ...ofAgent("artifact", ["path", "version", "bytes", "mediaType"]), listOnly: true },
  ofAgent("site", ["name", "url"]),
];

/** The fields that hold ids, with the kind that each names. */
export const REFERENCES: Record<string, string> = {
  agentId: "agents",
  profileId: "profiles",
  roleIds: "roles",
  identity: "identities",
  owner: "identities",
  feed: "feeds",
};

export function findKind(word: string): KindView | undefined {
  return KINDS.find(({ plural, singular }) => [plural, singular].includes(word.replace(/^key/, "api-key")));
}
