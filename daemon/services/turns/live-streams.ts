/** Passes each event of a workspace, or of one agent, to whoever is listening at that moment. */

import type { ServerResponse } from "node:http";
import type { AgentAddress } from "../../../actors/ports.ts";
import { drained, openEventStream } from "../../api/event-stream.ts";
import type { Limits } from "../../settings.ts";
import type { Store } from "../../store/store.ts";

const EVENT_KEY = /^([^/]+)\/a\/([^/]+)\/t\/([^/]+)\/e\/\d+$/;
/** This stream has no cursor to fall back on, so a reader that is this far behind is dropped. */
const MAX_HELD_LENGTH = 32 * 2 ** 20;

type Audience = Pick<AgentAddress, "workspaceId"> & Partial<AgentAddress>;

export function createLiveStreams({ store, limits }: { store: Store; limits: Limits }) {
  const readers = new Map<(frame: string) => void, Audience>();
  store.observe("w/", (key, event) => {
    if (readers.size === 0 || event === null) return;
    const [, workspaceId, agentId, threadId] = EVENT_KEY.exec(key) ?? [];
    for (const [hear, audience] of readers) {
      if (audience.workspaceId !== workspaceId || (audience.agentId ?? agentId) !== agentId) continue;
      hear(`data: {"agentId":"${agentId}","threadId":"${threadId}",${event.slice(1)}\n\n`);
    }
  });

  return (response: ServerResponse, audience: Audience): void => {
    let held = "";
    let sending = Promise.resolve();
    async function send(): Promise<void> {
      const frames = held;
      held = "";
      // Events are heard as they are staged, and may leave only once they are on disk.
      await store.flush();
      if (!response.destroyed) response.write(frames);
      await drained(response, limits.streamStallSeconds * 1000);
    }
    function hear(frame: string): void {
      if (held.length > MAX_HELD_LENGTH) return void response.destroy();
      if (held === "") sending = sending.then(send).catch(() => void response.destroy());
      held += frame;
    }
    if (response.destroyed) return;
    readers.set(hear, audience);
    response.once("close", () => readers.delete(hear));
    openEventStream(response);
  };
}
