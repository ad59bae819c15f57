import type { Budget } from "./budget.ts";
import { sha256 } from "./canonical-json.ts";
import type { Hook } from "./hook.ts";
import type { FrozenModel } from "./model-entry.ts";
import type { Condition, RoleRules } from "./schemas.ts";

export interface FrozenTool {
  id: string;
  description: string;
  input: Record<string, unknown>;
  effect: "read" | "idempotent" | "write";
  /** It touches nothing but the daemon's own store, so it happens exactly once and is never `unknown`. */
  local?: true;
}

export type FrozenRole = RoleRules & { id: string; name: string; version: number };

/** All that governs a turn and is the same for every turn admitted under it. It holds no secret. */
export interface FrozenConfig {
  profile: { id: string; name: string; version: number };
  model: FrozenModel | null;
  /** What `images.generate` uses, if the agent can find that tool. */
  imageModel?: FrozenModel;
  systemPrompt: string;
  hooks: Hook[];
  /** The hooks' addresses that the operator named, which may be private ones. */
  trustedUrls: string[];
  maxSteps: number;
  outputSchema?: Record<string, unknown>;
  budget: Budget | null;
  identity: { id: string; name: string; attributes: Record<string, unknown> };
  roles: FrozenRole[];
  builtinTools: string[];
  toolsets: { id: string; name: string; kind: string; version: number }[];
  conditionalGrants: { tool: string; role: string; where: Condition[] }[];
  /** Every tool that the agent can find. */
  tools: FrozenTool[];
}

/** A configuration with the digest of the very text from which it was read. */
export interface DigestedConfig {
  readonly config: FrozenConfig;
  readonly sha256: string;
}

/** Gives nothing unless the text has the expected digest. */
export function readConfig(canonicalText: string, expectedSha256: string): DigestedConfig | undefined {
  if (sha256(canonicalText, "hex") !== expectedSha256) return undefined;
  return { config: JSON.parse(canonicalText), sha256: expectedSha256 };
}
