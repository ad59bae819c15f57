/** A feed's messages, and who may see each. */

import Type, { type Static } from "typebox";
import { sha256 } from "../../../policy/canonical-json.ts";
import { type FeedAddress, feedKeys } from "../../store/feed-keys.ts";
import { type Reader, readJson, type Write } from "../../store/store.ts";

export const Seq = Type.Integer({ minimum: 0, maximum: 9_999_999_999, description: "Only messages after this seq" });

export const FeedMessage = Type.Object({
  id: Type.String(),
  feedId: Type.String(),
  seq: Type.Integer({ description: "Counts along the feed, from 1, with no gaps" }),
  at: Type.String(),
  publisher: Type.String({ description: "operator, key:NAME, agent:NAME or ingest" }),
  agentId: Type.Optional(Type.String()),
  turnId: Type.Optional(Type.String()),
  event: Type.Optional(Type.String({ description: "The kind of event that a webhook's sender named" })),
  root: Type.String({ description: "The message or the turn that began the chain which led to this one" }),
  depth: Type.Integer({ description: "Its place in that chain, from 1" }),
  data: Type.Unknown(),
  erased: Type.Optional(Type.Literal(true, { description: "Its data went with the subject that it came from" })),
});
export type FeedMessage = Static<typeof FeedMessage>;

export interface StoredMessage extends FeedMessage {
  /** The digest of the subject on whose thread it was published. */
  subjectDigest?: string;
  /** The entry that makes a repeat of it a duplicate, which goes when it does. */
  onceKey?: string;
}

/** Retention moves `first`. A feed that holds nothing has `first` just past `last`. */
export interface Span {
  first: number;
  last: number;
}

export const readSpan = async (store: Reader, feed: FeedAddress) =>
  (await readJson<Span>(store, feedKeys.span(feed))) ?? { first: 1, last: 0 };

export const readMessage = (store: Reader, feed: FeedAddress, seq: number) =>
  readJson<StoredMessage>(store, feedKeys.message(feed, seq));

/** Adds or removes the entry by which the erasure of its subject finds a message. */
export function subjectWrites(workspaceId: string, message: StoredMessage, value: "" | null): Write[] {
  const { agentId, subjectDigest, feedId, seq } = message;
  if (agentId === undefined || subjectDigest === undefined) return [];
  return [[`${feedKeys.published({ workspaceId, agentId })}${subjectDigest}/${feedId}/${seq}`, value]];
}

export function messageView({ subjectDigest: _subject, onceKey: _once, ...message }: StoredMessage): FeedMessage {
  return message;
}

/** A message as an agent reads it. */
export const messageForAgent = ({ seq, at, publisher, event, data }: FeedMessage) => ({
  seq,
  at,
  publisher,
  event,
  data,
});

export const digestOf = (subject: string | undefined) =>
  subject === undefined ? undefined : sha256(subject, "base64url");

/** What was published on one subject's thread never reaches another subject's, nor any agent once it is erased. */
export const isVisibleTo = (subject: string | undefined, { subjectDigest, erased }: StoredMessage) =>
  !erased && (subject === undefined || subjectDigest === undefined || subjectDigest === digestOf(subject));
