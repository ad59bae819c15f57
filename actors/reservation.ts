/** Under a hard budget, whatever costs money first puts its worst case on disk. */

import { shortfall } from "./ledger.ts";
import type { Usage } from "./records.ts";
import { type AdmittedTurn, record, stopWithError } from "./turn.ts";

/** A tool call that the budget cannot cover fails alone, where a request to the model fails its turn. */
interface PaidCall {
  callId: string;
  refuse(message: string): void;
}

/**
 * Runs `spend` once the budget has covered `worst`; `spend` must record the real usage before it returns.
 * A budget that is short only because of others' reservations is waited for, since they will mostly be refunded.
 */
export async function withReservation(
  turn: AdmittedTurn,
  worst: Usage,
  spend: () => Promise<void>,
  call?: PaidCall,
): Promise<void> {
  const { snapshot, thread, runtime, reservations, state } = turn;
  for (;;) {
    if (state.stopping || runtime.draining) return;
    const message = shortfall(thread.books.ledger, snapshot.config.budget ?? {}, worst, runtime.ports.clock.now());
    if (message === undefined) break;
    if (reservations.size === 0)
      return call ? call.refuse(message) : stopWithError(turn, { code: "budget_exceeded", message });
    await Promise.race([...reservations, stopped(turn.abort.signal)]);
  }
  record(turn, [{ type: "budget.reserved", data: { usage: worst, ...(call && { forCallId: call.callId }) } }]);
  const spending = runtime.ports.journal.sync().then(spend);
  const settled = spending.catch(() => {}).finally(() => reservations.delete(settled));
  reservations.add(settled);
  await spending;
}

function stopped(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => signal.addEventListener("abort", resolve, { once: true }));
}
