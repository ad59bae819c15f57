/** Fills a stopped daemon's store with calls, through the journal that turns write to, without running the turns. */

import { join } from "node:path";
import type { Verdict } from "../../actors/events.ts";
import { newId } from "../../actors/ids.ts";
import { createConfigs } from "../../daemon/store/configs.ts";
import { groupCommit } from "../../daemon/store/group-commit.ts";
import { createJournal } from "../../daemon/store/journal.ts";
import { keys } from "../../daemon/store/keys.ts";
import { openLevelDisk } from "../../daemon/store/level-disk.ts";

const CALLS_PER_THREAD = 10;

interface Recorded {
  /** This and the subject are taken from the first call of each thread. */
  agentId: string;
  subject?: string;
  tool: string;
  input: any;
  verdict: Verdict;
}

/** The calls lie a millisecond apart, and the last of them is in the past. */
export async function recordCalls(
  data: string,
  workspaceId: string,
  count: number,
  callAt: (index: number) => Recorded,
) {
  const store = groupCommit(await openLevelDisk(join(data, "store")));
  const journal = createJournal(store, createConfigs(store));
  const startMs = Date.now() - count;
  for (let first = 0; first < count; first += CALLS_PER_THREAD) {
    const { agentId, subject } = callAt(first);
    const [threadId, turnId] = [newId("thread"), newId("turn")];
    const events: any[] = [];
    for (let index = first; index < Math.min(count, first + CALLS_PER_THREAD); index++) {
      const { tool, input, verdict } = callAt(index);
      const [callId, at] = [newId("call"), new Date(startMs + index).toISOString()];
      const add = (type: string, data: object) =>
        events.push({ seq: events.length + 1, turnId, type, at, data, hash: "" });
      add("tool.called", { callId, tool, input, decision: { allowed: verdict !== "deny", verdict, reason: "" } });
      add("tool.returned", { callId, tool, status: verdict === "allow" ? "ok" : "denied", output: null });
    }
    const thread = { id: threadId, agentId, subject, createdAt: events[0].at };
    journal.commit({ workspaceId, agentId, threadId }, { thread, events });
    store.stage([[keys.turnThreads({ workspaceId, agentId }) + turnId, threadId]]);
    if (first % 5000 === 0) await store.flush();
  }
  await store.close();
}
