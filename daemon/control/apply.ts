/** Applies a workspace file: whole or not at all, in any order, and again with no change. */

import Type, { type Static, type TObject } from "typebox";
import type { Caller } from "../caller.ts";
import { type FieldProblem, invalid, WritError } from "../errors.ts";
import type { Control } from "./control.ts";
import type { AnyKind, BodyOf, Stored } from "./kind.ts";
import { agents } from "./kinds/agents.ts";
import { FILE_KINDS } from "./kinds/index.ts";
import type { Records } from "./records.ts";
import { asFields, save } from "./save.ts";
import type { Transaction } from "./transaction.ts";

const KINDS = Object.values(FILE_KINDS) as AnyKind[];

export type WorkspaceFile = { managedBy?: string } & {
  [Plural in keyof typeof FILE_KINDS]?: Partial<BodyOf<(typeof FILE_KINDS)[Plural]>>[];
};

/** `entry` gives the schema of a kind's entries. */
export function workspaceFileSchema(entry: (kind: AnyKind) => object) {
  const lists = KINDS.map((kind) => [
    kind.plural,
    Type.Optional(Type.Unsafe({ type: ["array", "null"], items: entry(kind) })),
  ]);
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
});
export type ApplyReport = Static<typeof ApplyReport>;

interface Item {
  kind: AnyKind;
  /** Its place in the file, such as `roles[2]`. */
  at: string;
  body: { name: string };
  fetched?: unknown;
  record?: Stored<object>;
}

const within = (at: string, { path, message }: FieldProblem) => ({ path: path ? `${at}.${path}` : at, message });

/** Makes an entry's errors name its place in the file. */
async function located<Result>({ at, body }: Item, work: () => Promise<Result>): Promise<Result> {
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

/** Lists the file's entries in the order of their kinds, and does what is slow before the workspace is locked. */
export async function prepareFile(file: WorkspaceFile, caller: Caller, records: Records): Promise<Item[]> {
  const lists = asFields(file) as Record<string, Item["body"][] | null | undefined>;
  const items = KINDS.flatMap((kind) =>
    (lists[kind.plural] ?? []).map((body, index): Item => ({ kind, at: `${kind.plural}[${index}]`, body })),
  );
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

export async function applyItems(
  transaction: Transaction,
  items: Item[],
  options: { managedBy?: string; prune?: boolean },
) {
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
        action: record === previous ? "unchanged" : previous ? "update" : "create",
      });
    });
  }
  for (const kind of prune ? KINDS.toReversed() : []) {
    if (kind.plural === agents.plural) continue;
    for (const record of await transaction.records.all(kind)) {
      if (record.managedBy !== managedBy || places.has(record.id)) continue;
      await transaction.remove(kind, record);
      changes.push({ kind: kind.plural, name: record.name, action: "delete" });
    }
  }
  return changes;
}

async function warningsOf(items: Item[], records: Records): Promise<FieldProblem[]> {
  const warnings: FieldProblem[] = [];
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
  return control.rehearse(caller, async (transaction) => ({
    changes: await apply(transaction),
    warnings: await warningsOf(items, transaction.records),
  }));
}
