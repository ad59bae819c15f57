import type { Route } from "./api/route.ts";
import type { Builtin } from "./gateways/action/builtin.ts";
import type { Eraser } from "./services/threads/erasure.ts";
import type { DueHandler } from "./store/due.ts";

/** What one service adds to the daemon. */
export interface Feature {
  tools?: Builtin[];
  routes?: Route[];
  /** By the kind in the due index's key. */
  due?: Record<string, DueHandler>;
  eraser?: Eraser;
  /** Runs once turns can be posted, and before the daemon says that it is ready. */
  start?(daemon: { url: string }): unknown;
  /** Runs before the workers and the store close, and also when starting has failed. */
  stop?(): unknown;
}
