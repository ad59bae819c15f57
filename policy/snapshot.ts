import type { FrozenModel } from "./model-entry.ts";

export interface VerifiedSnapshot {
  claims: { workspaceId: string };
  config: { model: FrozenModel | null; identity: { id: string } };
}
