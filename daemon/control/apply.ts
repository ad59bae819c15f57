/** Applies a workspace file: whole or not at all, in any order, and again with no change. */

import Type, { type Static, type TObject } from "typebox";
import type { Caller } from "../caller.ts";
import { type FieldProblem, invalid, WritError } from "../errors.ts";
import type { ArrangementKind } from "../services/arrangements/arrangement.ts";
import { AGENT_LISTS, actionOf, createAgentLists } from "./agent-lists.ts";
import type { Control } from "./control.ts";
import type { AnyKind, BodyOf, Stored } from "./kind.ts";
import { agents } from "./kinds/agents.ts";
import { FILE_KINDS } from "./kinds/index.ts";
import { AccessChange, withAccessChanges } from "./policies.ts";
import type { Records } from "./records.ts";
import { asFields, save } from "./save.ts";
import type { Transaction } from "./transaction.ts";

const KINDS = Object.values(FILE_KINDS) as AnyKind[];

const isAgents = ({ plural }: AnyKind) => plural === agents.plural;

export type WorkspaceFile = { managedBy?: string } & {
  [Plural in keyof typeof FILE_KINDS]?: (Partial<BodyOf<(typeof FILE_KINDS)[Plural]>> &
    (Plural extends "agents" ? Partial<Record<ArrangementKind["plural"], object[]>> : unknown))[];
};

const listOf = (items: object) => Type.Optional(Type.Unsafe({ type: ["array", "null"], items }));

/** `entry` gives the schema of a kind's entries. */
export function workspaceFileSchema(entry: (kind: AnyKind | ArrangementKind) => { properties?: object }) {
  const nested = Object.fromEntries(AGENT_LISTS.map((kind) => [kind.plural, listOf(entry(kind))]));
  const lists = KINDS.map((kind) => {
    const own = entry(kind);
    return [kind.plural, listOf(isAgents(kind) ? { ...own, properties: { ...own.properties, ...nested } } : own)];
  });
  const managedBy = Type.Optional(
    Type.String({ minLength: 1, maxLength: 128, description: "Marks what --prune may remove" }),
  );
  const schema: TObject = Type.Object({ managedBy, ...Object.fromEntries(lists) }, { additionalProperties: false });
  return Type.Unsafe<WorkspaceFile>(schema);
}

/** Entries are checked one by one, once what they leave out has been filled in from the store. */
export const WorkspaceFile = workspaceFileSchema(() => ({
  type: "object",
  required: ["name"],
  properties: { name: { type: "string" } },
}));

export const ApplyReport = Type.Object({
  changes: Type.Array(
    Type.Object({
      kind: Type.String(),
      name: Type.String(),
      action: Type.Enum(["create", "update", "delete", "unchanged"]),
    }),
  ),
  warnings: Type.Array(Type.Object({ path: Type.String(), message: Type.String() })),
  access: Type.Optional(Type.Array(AccessChange, { description: "On a dry run: what agents would gain and lose" })),
});
export type ApplyReport = Static<typeof ApplyReport>;

interface Entry {
  /** Its place in the file, such as `roles[2]`. */
  at: string;
  body: { name: string };
}

interface Item extends Entry {
  kind: AnyKind;
  /** An agent's schedules and subscriptions. */
  nested: (Entry & { kind: ArrangementKind })[];
  warnings: FieldProblem[];
  fetched?: unknown;
  record?: Stored<object>;
}

const within = (at: string, { path, message }: FieldProblem) => ({ path: path ? `${at}.${path}` : at, message });

/** Makes an entry's errors name its place in the file. */
async function located<Result>({ at, body }: Entry, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof WritError)) throw error;
    const problems =
      error.code === "invalid" ? (error.details as FieldProblem[]) : [{ path: "", message: error.message }];
    const details = problems.map((problem) => within(at, problem));
    throw new WritError(error.code, `${at} (${body.name}): ${error.message}`, details);
  }
}

async function storedFor({ kind, body }: Item, records: Records): Promise<Stored<object> | undefined> {
  return records.named(kind, body.name, await kind.nameScope?.(body, records));
}

function entriesIn(holder: object, plural: string, within = ""): Entry[] {
  const list = (asFields(holder)[plural] ?? []) as Entry["body"][];
  return list.map((body, index) => ({ at: `${within}${plural}[${index}]`, body }));
}

function itemOf(kind: AnyKind, { at, body }: Entry): Item {
  const lists = isAgents(kind) ? AGENT_LISTS : [];
  const own = Object.entries(body).filter(([field]) => !lists.some(({ plural }) => plural === field));
  const nested = lists.flatMap((list) => entriesIn(body, list.plural, `${at}.`).map((one) => ({ ...one, kind: list })));
  return { kind, at, body: Object.fromEntries(own) as Entry["body"], nested, warnings: [] };
}

/** Lists the file's entries in the order of their kinds, and does what is slow before the workspace is locked. */
export async function prepareFile(file: WorkspaceFile, caller: Caller, records: Records): Promise<Item[]> {
  const items = KINDS.flatMap((kind) => entriesIn(file, kind.plural).map((entry) => itemOf(kind, entry)));
  for (const item of items) {
    const { kind, body } = item;
    if (!kind.prefetch) continue;
    // An entry replaces its record, so a field that it leaves out is one that it clears.
    const cleared = Object.fromEntries(Object.keys(kind.body.properties).map((field) => [field, undefined]));
    item.fetched = await located(item, async () =>
      kind.prefetch?.({ ...cleared, ...body }, await storedFor(item, records), caller, records),
    );
  }
  return items;
}

interface Options {
  managedBy?: string;
  prune?: boolean;
}

/** Runs once the items have their records, and before a feed that a subscription used is pruned. */
async function applyNested(transaction: Transaction, items: Item[], { managedBy, prune }: Options) {
  const lists = createAgentLists(transaction, managedBy);
  const changes: ApplyReport["changes"] = [];
  for (const { record: agent, nested, warnings } of items) {
    for (const { kind, ...entry } of nested) {
      const warn = (problem: FieldProblem) => void warnings.push(within(entry.at, problem));
      const action = await located(entry, () => lists.put(kind, String(agent?.id), { ...entry, warn }));
      changes.push({ kind: kind.plural, name: `${agent?.name}/${entry.body.name}`, action });
    }
  }
  for (const kind of prune ? AGENT_LISTS : []) {
    for (const name of await lists.prune(kind)) changes.push({ kind: kind.plural, name, action: "delete" });
  }
  return changes;
}

export async function applyItems(transaction: Transaction, items: Item[], options: Options) {
  const { managedBy, prune } = options;
  if (prune && managedBy === undefined)
    throw invalid("managedBy", "is required in order to prune, to mark what the file owns");
  const changes: ApplyReport["changes"] = [];
  const places = new Map<string, string>();
  for (const item of items) {
    await located(item, async () => {
      const { kind, body, fetched } = item;
      const previous = await storedFor(item, transaction.records);
      if (previous && places.has(previous.id)) throw invalid("name", `repeats ${places.get(previous.id)}; keep one`);
      // A file owns only what it made, so that pruning never removes something that it merely edited.
      const { record } = await save(transaction, kind, {
        previous,
        body,
        fetched,
        managedBy: previous ? previous.managedBy : managedBy,
      });
      item.record = record;
      places.set(record.id, item.at);
      changes.push({
        kind: kind.plural,
        name: record.name,
        action: actionOf(previous, record),
      });
    });
  }
  for (const change of await applyNested(transaction, items, options)) changes.push(change);
  for (const kind of prune ? KINDS.toReversed() : []) {
    if (isAgents(kind)) continue;
    for (const record of await transaction.records.all(kind)) {
      if (record.managedBy !== managedBy || places.has(record.id)) continue;
      await transaction.remove(kind, record);
      changes.push({ kind: kind.plural, name: record.name, action: "delete" });
    }
  }
  return changes;
}

async function warningsOf(items: Item[], records: Records): Promise<FieldProblem[]> {
  const warnings = items.flatMap((item) => item.warnings);
  for (const { kind, at, record } of items) {
    const own = record && (await kind.warnings?.(record, records));
    warnings.push(...(own ?? []).map((warning) => within(at, warning)));
  }
  return warnings;
}

export async function applyFile(
  control: Control,
  caller: Caller,
  file: WorkspaceFile,
  { dryRun, prune }: { dryRun?: boolean; prune?: boolean } = {},
): Promise<ApplyReport> {
  const records = control.records(caller.workspaceId);
  const items = await prepareFile(file, caller, records);
  const apply = (transaction: Transaction) => applyItems(transaction, items, { managedBy: file.managedBy, prune });
  if (!dryRun) return { changes: await control.transact(caller, apply), warnings: await warningsOf(items, records) };
  return control.rehearse(caller, (transaction) =>
    withAccessChanges(transaction.records, async () => ({
      changes: await apply(transaction),
      warnings: await warningsOf(items, transaction.records),
    })),
  );
}
