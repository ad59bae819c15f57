export const SCOPES = ["read", "turns", "approve", "publish", "configure"] as const;
export type Scope = (typeof SCOPES)[number];

/** Who is asking, and in which workspace. */
export interface Caller {
  workspaceId: string;
  /** As the change log and events show it: `operator`, `writ`, `key:NAME`, `console:NAME` or `agent:NAME`. */
  name: string;
  /** The caller came over the admin socket. */
  operator: boolean;
  /** `session` is where the store keeps the console session that stands in for the key. */
  key?: { id: string; scopes?: Scope[]; agentId?: string; expiresAt?: string; session?: string };
  /** The turn in which an agent is writing. */
  turn?: { agentId: string; turnId: string };
}

export const operatorOf = (workspaceId: string): Caller => ({ workspaceId, name: "operator", operator: true });

/** The daemon acting of its own accord. */
export const daemonIn = (workspaceId: string): Caller => ({ workspaceId, name: "writ", operator: true });
