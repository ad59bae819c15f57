/** Answers each `wait.feed` with the first message that matches it. */

import type { Answer, Author } from "../../../actors/events.ts";
import type { ThreadAddress } from "../../../actors/ports.ts";
import type { StoredThread } from "../../../actors/records.ts";
import { DAEMON } from "../../../actors/turn.ts";
import type { Condition } from "../../../policy/schemas.ts";
import type { Control } from "../../control/control.ts";
import { agents } from "../../control/kinds/agents.ts";
import { feeds } from "../../control/kinds/feeds.ts";
import { unlessMissing, WritError } from "../../errors.ts";
import { feedKeys } from "../../store/feed-keys.ts";
import type { StoredWait } from "../../store/journal.ts";
import { keys } from "../../store/keys.ts";
import { readJson, type Store } from "../../store/store.ts";
import type { Step } from "./dispatcher.ts";
import { compileFilter, listenerContext } from "./filter.ts";
import { messageForAgent, readMessage, readSpan } from "./message.ts";
import { READ_AT_ONCE } from "./reading.ts";

export interface FeedWaitNeeds {
  store: Store;
  control: Pick<Control, "records">;
  answer(address: ThreadAddress, waitId: string, answer: Answer, author: Author): Promise<void>;
}

export function createFeedWaits({ store, control, answer }: FeedWaitNeeds): Step {
  async function close(...answering: Parameters<typeof answer>): Promise<false> {
    await answer(...answering).catch((error: unknown) => {
      if (!(error instanceof WritError && error.code === "wait_closed")) unlessMissing(error);
    });
    return false;
  }

  return async (listener) => {
    const { workspaceId, agentId, threadId = "", feedId, id } = listener;
    const address = { workspaceId, agentId, threadId };
    const records = control.records(workspaceId);
    const wait = await readJson<StoredWait>(store, keys.waits(address) + id);
    const thread = await readJson<StoredThread>(store, keys.threads(address) + threadId);
    const agent = await records.find(agents, agentId);
    const key = feedKeys.listeners(listener) + id;
    if (!wait || wait.resolution || !thread || !agent) {
      store.stage([[key, null]]);
      return false;
    }
    if (!(await records.find(feeds, feedId))) return close(address, id, { outcome: "expired" }, DAEMON);

    const where = wait.input.where as Condition[] | undefined;
    const concerns = compileFilter(where, await listenerContext(records, agent, thread));
    const { first, last } = await readSpan(store, listener);
    const from = Math.max(listener.position ?? Number(wait.detail?.after), first - 1);
    const position = Math.min(last, from + READ_AT_ONCE);
    for (let seq = from + 1; seq <= position; seq++) {
      const message = await readMessage(store, listener, seq);
      if (message === undefined || !concerns(message)) continue;
      const { root, depth, publisher } = message;
      const answered = { outcome: "answered", result: messageForAgent(message), cause: { root, depth } } as const;
      return close(address, id, answered, { ...DAEMON, by: publisher });
    }
    // Writing the entry rouses the wait again, which then reads on, or finds that it has closed meanwhile.
    if (position > from) store.stage([[key, JSON.stringify({ ...address, position })]]);
    return false;
  };
}
