/** Where feeds keep things. All that one feed holds lies under its prefix. */

import type { AgentAddress } from "../../actors/ports.ts";
import { agentPrefix, seqKey, workspacePrefix } from "./keys.ts";

export interface FeedAddress {
  workspaceId: string;
  feedId: string;
}

export const feedPrefix = ({ workspaceId, feedId }: FeedAddress) => `${workspacePrefix(workspaceId)}feed/${feedId}/`;

export const feedKeys = {
  /** The positions of the first and the last message that it holds. */
  span: (feed: FeedAddress) => `${feedPrefix(feed)}span`,
  /** By seq. */
  messages: (feed: FeedAddress) => `${feedPrefix(feed)}m/`,
  message: (feed: FeedAddress, seq: number) => feedKeys.messages(feed) + seqKey(seq),
  /** By the digest of an idempotency key: the seq of its message. */
  idempotency: (feed: FeedAddress) => `${feedPrefix(feed)}once/`,
  /** By the digest of a subject, then by feed and seq: what an agent has published on subjects' threads. */
  published: (agent: AgentAddress) => `${agentPrefix(agent)}published/`,
  /** By root cause: how many messages it has led to. */
  roots: (workspaceId: string) => `${workspacePrefix(workspaceId)}root/`,

  /** By workspace, feed and id: the address of each subscription and of each open `wait.feed`. Start-up reads it. */
  everyListener: "listener/",
  listeners: ({ workspaceId, feedId }: FeedAddress) => `${feedKeys.everyListener}${workspaceId}/${feedId}/`,
};
