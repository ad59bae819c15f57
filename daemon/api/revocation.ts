/** A request may stay open for long, and meanwhile its key may be deleted, narrowed or expire. */

import type { Caller } from "../caller.ts";
import type { Control } from "../control/control.ts";
import { apiKeys } from "../control/kinds/api-keys.ts";
import { ROOT, workspaces } from "../control/kinds/workspaces.ts";
import { controlKeys } from "../control/records.ts";
import { authenticate, authorize } from "./auth.ts";
import { whenOver } from "./delivery.ts";
import type { Call, Route } from "./route.ts";

/** `setTimeout` fires at once when given more. */
const MAX_DELAY_MS = 2 ** 31 - 1;

type Open = Pick<Call, "caller" | "request" | "reply">;
type Rule = Pick<Route, "access" | "agentKeys">;

/** Calls back if, before the reply is over, its key or console session loses the right to it. */
export function whenRevoked(control: Control, { caller, request, reply }: Open, rule: Rule, cutOff: () => void): void {
  const { workspaceId, key } = caller;
  if (key === undefined) return;
  let timer: NodeJS.Timeout | undefined;
  let isOver = false;

  function awaitExpiry(expiresAt: string | undefined): void {
    clearTimeout(timer);
    if (expiresAt === undefined || isOver) return;
    timer = setTimeout(recheck, Math.min(MAX_DELAY_MS, Math.max(1, Date.parse(expiresAt) - Date.now())));
  }

  function accept(now: Caller): void {
    authorize(now, rule);
    if (now.key?.agentId === key?.agentId) awaitExpiry(now.key?.expiresAt);
    else cutOff();
  }

  function recheck(): void {
    if (!isOver) authenticate(control, request.headers, false).then(accept).catch(cutOff);
  }

  const sources = [
    controlKeys.records(ROOT, workspaces.plural) + workspaceId,
    controlKeys.records(workspaceId, apiKeys.plural) + key.id,
  ];
  if (key.session !== undefined) sources.push(key.session);
  const stops = sources.map((source) => control.watch(source, recheck));
  awaitExpiry(key.expiresAt);
  whenOver(reply.raw, () => {
    isOver = true;
    clearTimeout(timer);
    for (const stop of stops) stop();
  });
}
