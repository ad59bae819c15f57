/**
 * An arrangement is a standing order to start an agent's turns: a schedule or a subscription. Its record changes only
 * under the workspace's lock. Its progress is kept apart, and moves in the batch of each turn that it starts, so
 * neither can overwrite the other.
 */

import { isDeepStrictEqual } from "node:util";
import Type, { type Static, type TObject, type TProperties } from "typebox";
import { newId } from "../../../actors/ids.ts";
import type { AgentAddress } from "../../../actors/ports.ts";
import { JsonObject, type StoredThread } from "../../../actors/records.ts";
import { Meta } from "../../control/kind.ts";
import { looksLikeId, type Records } from "../../control/records.ts";
import { asFields, checkName } from "../../control/save.ts";
import { type FieldProblem, invalid, WritError } from "../../errors.ts";
import { agentPrefix, keys, type Owner, ownerPrefix, threadPrefix, workspacePrefix } from "../../store/keys.ts";
import { pages, type Reader, readJson, type Write } from "../../store/store.ts";
import { validate } from "../../validation.ts";

/** The maker of what an agent arranged for itself. */
export const SELF = "self";

export const Arrangement = Type.Object({
  ...Meta.properties,
  name: Type.Optional(Type.String()),
  agentId: Type.String(),
  createdBy: Type.String({ description: "operator, key:NAME, or self for the agent" }),
  threadId: Type.Optional(Type.String()),
  subject: Type.Optional(Type.String({ description: "The subject whose alone it is" })),
  attributes: Type.Optional(JsonObject),
});
export type Arrangement = Static<typeof Arrangement> & { madeWith?: MakingCall };

/** The call with which an agent made an arrangement. It starts turns only while the agent's roles still allow that. */
export interface MakingCall {
  tool: string;
  input: object;
  trigger: string;
}

export function arrangementView(record: Arrangement & { hidden?: unknown }) {
  const { hidden: _hidden, madeWith: _madeWith, ...shown } = record;
  return shown;
}

export function arrangementBody<Properties extends TProperties>(properties: Properties) {
  const name = Type.Optional(Type.String({ minLength: 1, maxLength: 128 }));
  const threadId = Type.Optional(
    Type.String({
      pattern: "^\\w+$",
      "x-rule": "must be a thread's id",
      description: "The thread of every turn; by default each has a new one",
    }),
  );
  return Type.Object({ name, ...properties, threadId }, { additionalProperties: false });
}

export const Instructions = Type.String({ pattern: "\\S", "x-rule": "is empty" });

/** Where and when a change is worked out. */
export interface Setting {
  store: Reader;
  records: Records;
  agent: AgentAddress;
  nowMs: number;
  /** For an agent's own schedule: the soonest that it may fire. */
  notBeforeMs?: number;
  /** Present for a workspace file, which must still apply when time has overtaken one of its entries. */
  warn?(problem: FieldProblem): void;
}

export interface ArrangementKind<Body = object, Fields = object> {
  plural: "schedules" | "subscriptions";
  singular: string;
  idPrefix: string;
  body: TObject;
  /** What `progress` adds to a reply. */
  shown: TProperties;
  /** Checks the rules that the schema cannot, and turns names into ids. */
  build(body: Body, previous: Fields | undefined, setting: Setting): Promise<Fields> | Fields;
  /** The writes that start, move or end its progress, as its record is made, changed or removed. */
  transition(change: Partial<Record<"before" | "after", Arrangement & Fields>>, setting: Setting): Promise<Write[]>;
  progress(record: Arrangement & Fields, agent: AgentAddress, store: Reader): Promise<object>;
}

type Plural = Pick<ArrangementKind, "plural">;

/** Each gives a prefix, to which an id or a name is added. */
export const arrangementKeys = {
  records: ({ plural }: Plural, agent: AgentAddress) => `${agentPrefix(agent)}${plural}/record/`,
  progress: ({ plural }: Plural, agent: AgentAddress) => `${agentPrefix(agent)}${plural}/progress/`,
  ofOwner: ({ plural }: Plural, owner: Owner) => `${ownerPrefix(owner)}${plural}/all/`,
  selfMade: ({ plural }: Plural, owner: Owner) => `${ownerPrefix(owner)}${plural}/self/`,
  ofThread: ({ plural }: Plural, agent: AgentAddress, threadId: string) =>
    `${threadPrefix({ ...agent, threadId })}${plural}/`,
  /** By agent, then by name: all those that a workspace file could hold. */
  named: ({ plural }: Plural, workspaceId: string) => `${workspacePrefix(workspaceId)}named/${plural}/`,
  /** The names that an agent picks are apart from the operator's, so that it can neither take one nor be adopted. */
  names: (kind: Plural, owner: Owner, selfMade: boolean): string =>
    selfMade
      ? `${ownerPrefix(owner)}${kind.plural}/name/`
      : `${arrangementKeys.named(kind, owner.workspaceId)}${owner.agentId}/`,
};

export const readArrangement = <Body, Fields>(
  kind: ArrangementKind<Body, Fields>,
  store: Reader,
  agent: AgentAddress,
  id: string,
) => readJson<Arrangement & Fields>(store, arrangementKeys.records(kind, agent) + id);

export async function findArrangement<Body, Fields>(
  kind: ArrangementKind<Body, Fields>,
  store: Reader,
  owner: Owner,
  idOrName: string,
  selfMade = false,
) {
  const names = arrangementKeys.names(kind, owner, selfMade);
  const id = looksLikeId(idOrName) ? idOrName : await store.get(names + idOrName.normalize());
  return id === undefined ? undefined : readArrangement(kind, store, owner, id);
}

/** Those with a name, which the agents did not make for themselves: by agent, in the order of their names. */
export async function* namedArrangements(kind: ArrangementKind, store: Reader, workspaceId: string) {
  for await (const page of pages(store, { prefix: arrangementKeys.named(kind, workspaceId) })) {
    for (const [key, id] of page) {
      const record = await readArrangement(kind, store, { workspaceId, agentId: key.slice(0, key.indexOf("/")) }, id);
      if (record) yield record;
    }
  }
}

function entriesOf(kind: Plural, agent: AgentAddress, record: Arrangement): Write[] {
  const { id, name, subject, threadId } = record;
  const [owner, selfMade] = [{ ...agent, subject }, record.createdBy === SELF];
  const entries: Write[] = [
    [arrangementKeys.records(kind, agent) + id, JSON.stringify(record)],
    [arrangementKeys.ofOwner(kind, owner) + id, ""],
  ];
  if (selfMade) entries.push([arrangementKeys.selfMade(kind, owner) + id, ""]);
  if (threadId !== undefined) entries.push([arrangementKeys.ofThread(kind, agent, threadId) + id, ""]);
  if (name !== undefined) entries.push([arrangementKeys.names(kind, owner, selfMade) + name, id]);
  return entries;
}

export async function changeWrites<Body, Fields>(
  kind: ArrangementKind<Body, Fields>,
  change: Partial<Record<"before" | "after", Arrangement & Fields>>,
  setting: Setting,
): Promise<Write[]> {
  const { before, after } = change;
  if (before === after) return [];
  return [
    ...(before ? entriesOf(kind, setting.agent, before).map(([key]): Write => [key, null]) : []),
    ...(after ? entriesOf(kind, setting.agent, after) : []),
    ...(await kind.transition(change, setting)),
  ];
}

/** Who made it and, when the agent did, the thread facts that its new threads inherit. */
export type Origin = Pick<Arrangement, "createdBy" | "managedBy" | "subject" | "attributes" | "madeWith">;

async function threadFacts(threadId: string | undefined, origin: Origin, { store, agent }: Setting) {
  if (threadId === undefined) return origin.createdBy === SELF ? origin : {};
  const thread = await readJson<StoredThread>(store, keys.threads(agent) + threadId);
  if (thread === undefined) throw invalid("threadId", `the agent has no thread ${threadId}`);
  if (origin.createdBy === SELF && thread.subject !== origin.subject) {
    throw invalid("threadId", "belongs to another subject than the one that this was made for");
  }
  return thread;
}

/** Gives the record that a body asks for: `previous` itself, if that would change nothing. */
export async function nextForm<Body, Fields>(
  kind: ArrangementKind<Body, Fields>,
  { body: given, previous, origin }: { body: unknown; previous?: Arrangement & Fields; origin: Origin },
  setting: Setting,
): Promise<Arrangement & Fields> {
  const isSet = ([field, value]: [string, unknown]) => value !== null || !Object.hasOwn(kind.body.properties, field);
  const body = Object.fromEntries(Object.entries(asFields(given)).filter(isSet));
  validate(kind.body, body);
  const { name, threadId } = body as Pick<Arrangement, "name" | "threadId">;
  const { subject, attributes }: Partial<Origin> = await threadFacts(threadId, origin, setting);
  const { createdBy, managedBy, madeWith } = origin;
  if (name !== undefined) {
    checkName(name, false);
    const namesake = await findArrangement(
      kind,
      setting.store,
      { ...setting.agent, subject },
      name,
      createdBy === SELF,
    );
    if (namesake && namesake.id !== previous?.id) {
      throw new WritError("conflict", `name: the ${kind.singular} ${name} already exists. Pick another name.`);
    }
  }
  const now = new Date(setting.nowMs).toISOString();
  const { id = newId(kind.idPrefix), version = 0, createdAt = now, updatedAt = now } = previous ?? {};
  const form = {
    id,
    name: name?.normalize(),
    agentId: setting.agent.agentId,
    ...(await kind.build(body as Body, previous, setting)),
    threadId,
    subject,
    attributes,
    createdBy,
    managedBy,
    madeWith,
    version,
    createdAt,
    updatedAt,
  };
  const next: Arrangement & Fields = JSON.parse(JSON.stringify(form));
  return previous && isDeepStrictEqual(previous, next) ? previous : { ...next, version: version + 1, updatedAt: now };
}
