/**
 * Where the data plane keeps things. All that a workspace, an agent or a thread owns lies under its prefix, so that
 * deleting it is clearing a range. The indexes that start-up reads lie outside, and hold only addresses.
 */

import type { AgentAddress, ThreadAddress } from "../../actors/ports.ts";
import { sha256 } from "../../policy/canonical-json.ts";

/** Numbers in keys have a fixed width, so that they sort as numbers. */
export const seqKey = (seq: number): string => String(seq).padStart(10, "0");
export const timeKey = (ms: number): string => String(Math.ceil(ms)).padStart(15, "0");

export const workspacePrefix = (workspaceId: string) => `w/${workspaceId}/`;
export const agentPrefix = ({ workspaceId, agentId }: AgentAddress) => `w/${workspaceId}/a/${agentId}/`;
export const threadPrefix = (address: ThreadAddress) => `${agentPrefix(address)}t/${address.threadId}/`;

/** An agent, or one of its subjects. Memory, artifacts and schedules belong to one of these. */
export interface Owner extends AgentAddress {
  subject?: string;
}

export function ownerPrefix(owner: Owner): string {
  return `${agentPrefix(owner)}${owner.subject === undefined ? "own" : `subject/${encodeURIComponent(owner.subject)}`}/`;
}

/**
 * Where things of one kind are kept when erasure must visit each of them. The kind comes before the owner, so that
 * one range covers an agent with all its subjects.
 */
export const kindPrefix = (kind: string, agent: AgentAddress) => `${agentPrefix(agent)}${kind}/`;
export const ownedPrefix = (kind: string, owner: Owner) => `${kindPrefix(kind, owner)}${subjectId(owner)}/`;

/** Stands for a subject in a key, without naming it. */
export const subjectId = (owner: Owner) => sha256(ownerPrefix(owner), "base64url");

export const addressKey = ({ workspaceId, agentId, threadId }: ThreadAddress) =>
  `${workspaceId}/${agentId}/${threadId}`;

export function addressIn(key: string): ThreadAddress {
  const [workspaceId = "", agentId = "", threadId = ""] = key.split("/");
  return { workspaceId, agentId, threadId };
}

/** Each gives a prefix, to which the last part of the key is added. */
export const keys = {
  /** By address: threads with a turn that can run. */
  work: "work/",
  /** By address and seq: the id of each turn that has not been admitted. */
  queue: "queue/",
  /** By time, kind and id: what must be done when. */
  due: "due/",

  /** By digest: frozen configurations. */
  configs: (workspaceId: string) => `${workspacePrefix(workspaceId)}config/`,
  /** By id: the address of each open wait. */
  inbox: (workspaceId: string) => `${workspacePrefix(workspaceId)}inbox/`,

  threads: (agent: AgentAddress) => `${agentPrefix(agent)}thread/`,
  /** By id: the thread of each turn, of each wait and of each open wait. */
  turnThreads: (agent: AgentAddress) => `${agentPrefix(agent)}turn/`,
  waitThreads: (agent: AgentAddress) => `${agentPrefix(agent)}wait/`,
  openWaits: (agent: AgentAddress) => `${agentPrefix(agent)}open/`,
  /** By UTC date, or `total`. */
  tallies: (agent: AgentAddress) => `${agentPrefix(agent)}tally/`,
  /** By fingerprint: when a call became `unknown`. */
  doubts: (agent: AgentAddress) => `${agentPrefix(agent)}doubt/`,
  /** By the digest of an idempotency key: the thread and the id of its post. */
  idempotency: (agent: AgentAddress) => `${agentPrefix(agent)}once/`,

  /** By id: a subject's threads, and those that an agent-bound key made. */
  subjectThreads: (owner: Owner) => `${agentPrefix(owner)}about/${subjectId(owner)}/`,
  keyThreads: (agent: AgentAddress, keyId: string) => `${agentPrefix(agent)}key/${keyId}/`,

  events: (thread: ThreadAddress) => `${threadPrefix(thread)}e/`,
  turns: (thread: ThreadAddress) => `${threadPrefix(thread)}turn/`,
  waits: (thread: ThreadAddress) => `${threadPrefix(thread)}wait/`,
  /** By post id: the turn whose question the post answered. */
  answers: (thread: ThreadAddress) => `${threadPrefix(thread)}answer/`,
  /** By call id: what a local tool gave, from the moment of its writes until its result is in the journal. */
  outcomes: (thread: ThreadAddress) => `${threadPrefix(thread)}outcome/`,
  /** By id: webhooks that have yet to be delivered. */
  notices: (thread: ThreadAddress) => `${threadPrefix(thread)}notice/`,
  /** By key: entries outside the thread's prefix that go when it does. */
  links: (thread: ThreadAddress) => `${threadPrefix(thread)}link/`,
};

export const dueKey = (atMs: number, kind: string, id: string) => `${keys.due}${timeKey(atMs)}/${kind}/${id}`;
