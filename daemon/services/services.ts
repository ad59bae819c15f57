/** The services that every feature may use: the agent pool, and the ways to start, follow and erase its work. */

import { connections } from "../control/kinds/connections.ts";
import type { Core } from "../core.ts";
import { createActionGateway } from "../gateways/action/gateway.ts";
import { createWorkers } from "../workers.ts";
import { createArtifacts } from "./artifacts/artifacts.ts";
import { createAttachments } from "./artifacts/attachments.ts";
import { createMemory } from "./memory/memory.ts";
import { createQuota } from "./quota.ts";
import { createErasure, type Eraser } from "./threads/erasure.ts";
import { createStanding } from "./threads/standing.ts";
import { openBacklog } from "./turns/backlog.ts";
import { createDeltas } from "./turns/deltas.ts";
import { createFollower } from "./turns/follow.ts";
import { createHistory } from "./turns/history.ts";
import { createTurns } from "./turns/turns.ts";
import { createWaits } from "./waits/waits.ts";

export async function createServices(core: Core) {
  const { store, control, limits, runtime } = core;
  const deltas = createDeltas();
  const history = createHistory(store);
  const quota = createQuota(core);
  const artifacts = createArtifacts({ ...core, quota });
  const attachments = createAttachments({ ...core, artifacts });
  const workers = createWorkers({ ...core, deltas, action: createActionGateway({ ...core, attachments }) });
  const backlog = await openBacklog(store, limits);
  const standing = createStanding({ store, control, workers });
  /** The features add their own. */
  const erasers: Eraser[] = [
    { subject: quota.close, agent: quota.close, workspace: (workspaceId) => quota.close({ workspaceId }) },
    { workspace: runtime.dropAll },
  ];
  control.onChange(({ kind }) =>
    kind.plural === connections.plural ? workers.askAll((worker) => worker.call("forgetCredentials")) : undefined,
  );
  return {
    ...core,
    deltas,
    history,
    workers,
    backlog,
    standing,
    erasers,
    quota,
    artifacts,
    attachments,
    memory: createMemory({ store, quota }),
    turns: createTurns({ ...core, workers, history, backlog }),
    waits: createWaits({ store, workers }),
    erasure: createErasure({ store, control, workers, standing, erasers }),
    follower: createFollower(store, history),
  };
}
export type Services = Awaited<ReturnType<typeof createServices>>;
