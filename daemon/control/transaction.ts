/** Changes to a workspace's records that land together or not at all, each versioned and logged. */

import { isDeepStrictEqual } from "node:util";
import type { Caller } from "../caller.ts";
import { inUse, MAX_USERS_NAMED } from "../errors.ts";
import type { Reader, Write } from "../store/store.ts";
import { auditWrites } from "./audit.ts";
import { type AnyKind, type Facilities, type Kind, type Stored, viewOf } from "./kind.ts";
import { controlKeys, nameKey, type Records, recordsOf, type Source } from "./records.ts";

export interface RecordChange {
  workspaceId: string;
  kind: AnyKind;
  before: Stored<object> | undefined;
  after: Stored<object> | undefined;
}

export interface Draft {
  readonly writes: Map<string, string | null>;
  /** The written keys by `folderOf`, so that a large file's listings do not each pass over all its writes. */
  readonly folders: Map<string, Set<string>>;
  readonly changes: RecordChange[];
  /** Rises with each write. */
  revision: number;
}

const emptyDraft = (): Draft => ({ writes: new Map(), folders: new Map(), changes: [], revision: 0 });

const folderOf = (key: string) => key.slice(0, key.indexOf("\0") + 1 || key.lastIndexOf("/") + 1);

interface World {
  store: Reader;
  committed: Source;
  facilities: Facilities;
  kinds: readonly AnyKind[];
}

/** Reads through the draft's writes to the committed records. */
function overlay(committed: Source, draft: Draft): Source {
  const { writes, folders } = draft;
  return {
    revision: () => draft.revision,
    async json(key) {
      const value = writes.get(key);
      return value === undefined ? committed.json(key) : (JSON.parse(value ?? "null") ?? undefined);
    },
    async entries(prefix, limit) {
      const own = Array.from(folders.get(prefix) ?? [], (key): Write => [key, writes.get(key) ?? null]);
      const merged = new Map<string, string | null>(await committed.entries(prefix, limit && limit + own.length));
      for (const [key, value] of own) merged.set(key.slice(prefix.length), value);
      return [...merged]
        .flatMap(([key, value]): [string, string][] => (value === null ? [] : [[key, value]]))
        .slice(0, limit);
    },
  };
}

/** A record without what each change sets by itself. */
type Form<Fields> = Omit<Stored<Fields>, "version" | "createdAt" | "updatedAt">;

const asStored = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));

export function hasForm<Fields>(record: Stored<Fields>, form: Form<Fields>): boolean {
  const { version, createdAt, updatedAt } = record;
  return isDeepStrictEqual(record, asStored({ ...form, version, createdAt, updatedAt }));
}

export class Transaction {
  readonly caller: Caller;
  readonly records: Records;
  readonly draft: Draft;
  /** For what is not a control record. It does not see the draft. */
  readonly store: Reader;
  readonly #world: World;

  constructor(caller: Caller, world: World, draft = emptyDraft()) {
    this.caller = caller;
    this.draft = draft;
    this.store = world.store;
    this.#world = world;
    this.records = recordsOf(caller.workspaceId, overlay(world.committed, draft), world.facilities);
  }

  /** The same transaction, acting in another workspace. */
  within(workspaceId: string): Transaction {
    return new Transaction({ ...this.caller, workspaceId }, this.#world, this.draft);
  }

  /** Adds writes that are not control records to the same batch. */
  write(writes: readonly Write[]): void {
    const { folders } = this.draft;
    this.draft.revision++;
    for (const [key, value] of writes) {
      this.draft.writes.set(key, value);
      const folder = folderOf(key);
      folders.set(folder, (folders.get(folder) ?? new Set<string>()).add(key));
    }
  }

  attach(id: string, name: string, value: unknown): void {
    const key = controlKeys.attachments(this.caller.workspaceId, id) + name;
    this.write([[key, value === undefined ? null : JSON.stringify(value)]]);
  }

  /** Stores a record's next form, and gives it. One that would change nothing keeps its version. */
  async put<Body, Fields>(
    kind: Kind<Body, Fields>,
    before: Stored<Fields> | undefined,
    form: Form<Fields>,
  ): Promise<Stored<Fields>> {
    if (before && hasForm(before, form)) return before;
    const now = new Date().toISOString();
    const { version = 0, createdAt = now } = before ?? {};
    const after = asStored({ ...form, version: version + 1, createdAt, updatedAt: now }) as Stored<Fields>;
    await this.#replace(kind, before, after);
    return after;
  }

  async remove<Body, Fields>(kind: Kind<Body, Fields>, record: Stored<Fields>): Promise<void> {
    await kind.deleting?.(record, this);
    await this.#replace(kind, record, undefined);
    const attachments = controlKeys.attachments(this.caller.workspaceId, record.id);
    this.write((await this.#world.committed.entries(attachments)).map(([name]) => [attachments + name, null]));
  }

  async #replace<Body, Fields>(kind: Kind<Body, Fields>, before?: Stored<Fields>, after?: Stored<Fields>) {
    if (before) {
      const handle = kind.handle?.(before);
      if (handle !== undefined && handle !== (after && kind.handle?.(after))) await this.#free(kind, before, handle);
      if (!after) await this.#free(kind, before, before.id);
      this.write((await this.#entriesOf(kind, before)).map(([key]) => [key, null]));
    }
    if (after) this.write(await this.#entriesOf(kind, after));
    const change = { workspaceId: this.caller.workspaceId, kind: kind as unknown as AnyKind, before, after };
    this.draft.changes.push(change);
    this.write(auditWrites(this.caller, kind.plural, before && viewOf(before), after && viewOf(after)));
  }

  async #entriesOf<Body, Fields>(kind: Kind<Body, Fields>, record: Stored<Fields>): Promise<Write[]> {
    const { workspaceId } = this.caller;
    const { id, name } = record;
    const scope = await kind.nameScope?.(record as Partial<Body>, this.records);
    const used = kind.uses?.(record).filter((used) => used !== undefined) ?? [];
    return [
      [controlKeys.records(workspaceId, kind.plural) + id, JSON.stringify(record)],
      [controlKeys.names(workspaceId, kind.plural) + nameKey(name, scope), JSON.stringify(id)],
      ...used.map((used): Write => [`${controlKeys.users(workspaceId, used)}${kind.plural}/${id}`, ""]),
      ...(kind.indexes?.(record, workspaceId) ?? []),
    ];
  }

  /** Has each user of a record let go of it, or refuses and names those that will not. */
  async #free<Body, Fields>(kind: Kind<Body, Fields>, record: Stored<Fields>, used: string): Promise<void> {
    const holders: { kind: string; id: string; name: string }[] = [];
    for (const { plural, id } of await this.records.usersOf(used)) {
      const userKind = this.#world.kinds.find((candidate) => candidate.plural === plural);
      const user = userKind && (await this.records.find(userKind, id));
      if (!user) continue;
      const released = userKind.release?.(user, used);
      if (released) await this.put(userKind, user, { ...user, ...released });
      else if (holders.push({ kind: userKind.singular, id, name: user.name }) === MAX_USERS_NAMED) break;
    }
    if (holders.length > 0) throw inUse(kind.singular, record.name, holders);
  }
}
