import type { Control } from "../control/control.ts";
import { apiKeys } from "../control/kinds/api-keys.ts";
import { controlKeys } from "../control/records.ts";
import type { Store } from "../store/store.ts";
import { stillAuthentic } from "./auth.ts";
import { whenOver } from "./delivery.ts";
import type { Call, Route } from "./route.ts";

/** Drops the connection of a reply that is being held, once its key is deleted or loses the right to it. */
export function cutOffIfRevoked(
  { store, control }: { store: Store; control: Control },
  { caller, request, reply }: Pick<Call, "caller" | "request" | "reply">,
  rule: Pick<Route, "access" | "agentKeys">,
): void {
  if (caller.key === undefined) return;
  async function recheck(): Promise<void> {
    if (!(await stillAuthentic(control, caller, request.headers, rule))) reply.raw.destroy();
  }
  const record = controlKeys.records(caller.workspaceId, apiKeys.plural) + caller.key.id;
  // Whoever made the change needs a moment to update its caches.
  const stop = store.watch(record, () => setImmediate(() => void recheck()));
  whenOver(reply.raw, stop);
}
