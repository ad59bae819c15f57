/** The rules for deletions: each happens whole or not at all, whole if it was acknowledged, and takes nothing else. */

import assert from "node:assert/strict";
import { controlKeys } from "../../daemon/control/records.ts";
import { feedKeys } from "../../daemon/store/feed-keys.ts";
import { keys } from "../../daemon/store/keys.ts";
import type { Aftermath, Thread } from "./rules.ts";
import { WORKSPACE } from "./workspace.ts";

const { workspaceId, feedId } = WORKSPACE;

/** The change log and the feed are the workspace's, and go on saying who wrote to them. */
const OUTLIVING = [
  controlKeys.audit(workspaceId),
  feedKeys.messages({ workspaceId, feedId }),
  keys.configs(workspaceId),
];

/** Gives the ids of the threads and agents, and the names of the subjects, that are gone. */
export function deletionsAreWhole(threads: Thread[], { platter, memories }: Aftermath): Set<string> {
  const erased = new Set<string>();
  if (memories.deletions.length === 0) return erased;
  const left = platter.range({ prefix: "" }).filter(([key]) => !OUTLIVING.some((prefix) => key.startsWith(prefix)));
  const tracesOf = (name: string) => left.filter((entry) => entry.join().includes(name)).map(([key]) => key);

  for (const { kind, name, told } of memories.deletions) {
    const own = threads.filter(({ address, subject }) => [address.agentId, address.threadId, subject].includes(name));
    const isGone =
      kind === "agent"
        ? platter.get(controlKeys.records(workspaceId, "agents") + name) === undefined
        : own.every(({ address }) => platter.get(keys.threads(address) + address.threadId) === undefined);
    if ("refused" in told && !(kind === "subject" ? tracesOf(name).length === 0 : isGone)) continue;
    for (const gone of [name, ...own.map(({ address }) => address.threadId)]) {
      assert.deepEqual(tracesOf(gone), [], `Something is left of a deleted ${kind}`);
      erased.add(gone);
    }
  }
  return erased;
}

export function theRestIsKept({ address, events }: Thread, { platter }: Aftermath): void {
  assert.ok(platter.get(keys.threads(address) + address.threadId), "A thread is gone that nobody deleted");
  assert.equal(platter.range({ prefix: keys.events(address) }).length, events.length, "Part of a thread is gone");
}
