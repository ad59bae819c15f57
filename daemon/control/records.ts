/** Reads one workspace's control records, as committed or as a transaction has them so far. */

import { ID_PATTERN } from "../../actors/ids.ts";
import { invalid, notFound } from "../errors.ts";
import { workspacePrefix } from "../store/keys.ts";
import type { Entry } from "../store/store.ts";
import type { Facilities, Kind, Stored } from "./kind.ts";

const ID = new RegExp(ID_PATTERN);

export const looksLikeId = (text: string): boolean => ID.test(text);

export const controlKeys = {
  records: (workspaceId: string, plural: string) => `${workspacePrefix(workspaceId)}record/${plural}/`,
  /** By name, then by scope after a NUL: the record's id, as JSON. */
  names: (workspaceId: string, plural: string) => `${workspacePrefix(workspaceId)}name/${plural}/`,
  /** By kind and id: the records that use this id or handle. */
  users: (workspaceId: string, used: string) => `${workspacePrefix(workspaceId)}use/${used}\0`,
  /** By name: what a record keeps outside itself, because it is large or changes without a new version. */
  attachments: (workspaceId: string, id: string) => `${workspacePrefix(workspaceId)}attachment/${id}/`,
  audit: (workspaceId: string) => `${workspacePrefix(workspaceId)}audit/`,
};

export const nameKey = (name: string, scope = "") => `${name.normalize()}\0${scope}`;

/** Values are shared between readers, and must not be changed. */
export interface Source {
  json(key: string): Promise<unknown>;
  /** `prefix` is the whole of its keys up to their NUL or, in those with none, up to their last slash. */
  entries(prefix: string, limit?: number): Promise<Entry[]>;
  /** Changes whenever something that a configuration is made from may have changed in this workspace. */
  revision(workspaceId: string): number;
}

export function recordsOf(workspaceId: string, source: Source, facilities: Facilities) {
  const byId = <Body, Fields>(kind: Kind<Body, Fields>, id: unknown) =>
    source.json(controlKeys.records(workspaceId, kind.plural) + String(id)) as Promise<Stored<Fields> | undefined>;

  async function named<Body, Fields>(kind: Kind<Body, Fields>, name: string, scope?: string) {
    const id = await source.json(controlKeys.names(workspaceId, kind.plural) + nameKey(name, scope));
    return id === undefined ? undefined : byId(kind, id);
  }

  /** Every record with this name, in whatever scope. */
  async function allNamed<Body, Fields>(kind: Kind<Body, Fields>, name: string, limit?: number) {
    const entries = await source.entries(controlKeys.names(workspaceId, kind.plural) + nameKey(name), limit);
    const found = await Promise.all(entries.map(([, id]) => byId(kind, JSON.parse(id))));
    return found.filter((record) => record !== undefined);
  }

  /** A bare name stands for the workspace's own record or, failing that, for the only one that has it. */
  async function find<Body, Fields>(kind: Kind<Body, Fields>, idOrName: string): Promise<Stored<Fields> | undefined> {
    if (looksLikeId(idOrName)) return byId(kind, idOrName);
    const record = await named(kind, idOrName);
    if (record || !kind.nameScope) return record;
    const [only, another] = await allNamed(kind, idOrName, 2);
    if (another) throw invalid("", `Several ${kind.plural} are named ${JSON.stringify(idOrName)}. Give the id.`);
    return only;
  }

  const derivations = new Map<unknown, { revision: number; value: Promise<unknown> }>();

  return {
    workspaceId,
    facilities,
    named,
    allNamed,
    find,

    /** Keeps what `work` gives, under `key`, until the source's revision changes. The value is shared. */
    derived<Value>(key: object, work: () => Promise<Value>): Promise<Value> {
      const revision = source.revision(workspaceId);
      const known = derivations.get(key);
      if (known?.revision === revision) return known.value as Promise<Value>;
      const value = work();
      derivations.set(key, { revision, value });
      value.catch(() => derivations.delete(key));
      return value;
    },

    /** For a record that a path names. */
    async get<Body, Fields>(kind: Kind<Body, Fields>, idOrName: string): Promise<Stored<Fields>> {
      const record = await find(kind, idOrName);
      if (record === undefined) throw notFound(kind.singular, idOrName);
      return record;
    },

    /** For a record that a field of a body names. */
    async referenced<Body, Fields>(kind: Kind<Body, Fields>, idOrName: string, path: string): Promise<Stored<Fields>> {
      const record = await find(kind, idOrName);
      if (record) return record;
      throw invalid(path, `there is no ${kind.singular} ${JSON.stringify(idOrName)}; create it first`);
    },

    async all<Body, Fields>(kind: Kind<Body, Fields>): Promise<Stored<Fields>[]> {
      const entries = await source.entries(controlKeys.records(workspaceId, kind.plural));
      return entries.map(([, value]) => JSON.parse(value));
    },

    async usersOf(used: string, limit?: number): Promise<{ plural: string; id: string }[]> {
      const entries = await source.entries(controlKeys.users(workspaceId, used), limit);
      return entries.map(([key]) => key.split("/")).map(([plural = "", id = ""]) => ({ plural, id }));
    },

    attachment: <Value>(id: string, name: string) =>
      source.json(controlKeys.attachments(workspaceId, id) + name) as Promise<Value | undefined>,
  };
}
export type Records = ReturnType<typeof recordsOf>;
