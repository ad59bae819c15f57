import type { AgentContext } from "./conditions.ts";
import type { DigestedConfig, FrozenConfig } from "./frozen-config.ts";
import { type SignatureCheck, type SigningKey, signJws, verifyJws } from "./jws.ts";

export const TRIGGERS = ["api", "chat", "mcp", "schedule", "feed", "self"] as const;
export type Trigger = (typeof TRIGGERS)[number];

/** What differs from turn to turn. With the configuration, it is enough to decide each call again. */
export interface SnapshotClaims {
  workspaceId: string;
  agentId: string;
  agentName: string;
  threadId: string;
  subject?: string;
  attributes?: Record<string, unknown>;
  turnId: string;
  trigger: Trigger;
  configSha256: string;
  /** The digest of the seal of the thread's last admitted turn. */
  previousSeal?: string;
  iat: number;
}

export interface Snapshot {
  readonly claims: SnapshotClaims;
  readonly config: FrozenConfig;
}

declare const verified: unique symbol;

/** Only `verifySnapshot` makes one, and the gateways accept nothing else. */
export interface VerifiedSnapshot extends Snapshot {
  readonly [verified]: true;
}

export function signSnapshot(claims: SnapshotClaims, key: SigningKey): string {
  return signJws("writ-snapshot", claims, key);
}

export async function verifySnapshot(
  jws: string,
  check: SignatureCheck,
  findConfig: (claims: SnapshotClaims) => Promise<DigestedConfig | undefined>,
): Promise<{ snapshot: VerifiedSnapshot } | { problem: string }> {
  const signed = verifyJws<SnapshotClaims>("writ-snapshot", jws, check);
  if ("problem" in signed) return signed;
  const { claims } = signed;
  const found = await findConfig(claims);
  if (found?.sha256 !== claims.configSha256) return { problem: "its configuration is not the one that was signed" };
  return { snapshot: { claims, config: found.config } as VerifiedSnapshot };
}

/** All that conditions, hooks and plugins can read besides a call's input. */
export function contextOf({ claims, config }: Snapshot) {
  return {
    agent: { id: claims.agentId, name: claims.agentName },
    identity: config.identity,
    thread: { id: claims.threadId, subject: claims.subject, attributes: claims.attributes ?? {} },
    turn: { id: claims.turnId, trigger: claims.trigger },
  } satisfies AgentContext & { thread: { id: string }; turn: { id: string } };
}
export type TurnContext = ReturnType<typeof contextOf>;
