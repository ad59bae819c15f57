/** A workspace as the file that would make it again. It is built from what replies show, and so holds no secret. */

import type { TObject } from "typebox";
import { namedArrangements } from "../services/arrangements/arrangement.ts";
import type { Reader } from "../store/store.ts";
import { AGENT_LISTS } from "./agent-lists.ts";
import type { WorkspaceFile } from "./apply.ts";
import { type AnyKind, type Stored, viewOf } from "./kind.ts";
import { agents } from "./kinds/agents.ts";
import { FILE_KINDS } from "./kinds/index.ts";
import { SCRIPT_MODEL } from "./kinds/models.ts";
import { toolsets } from "./kinds/toolsets.ts";
import type { Records } from "./records.ts";

type Fields = Record<string, unknown>;

const KINDS = Object.values(FILE_KINDS) as AnyKind[];

/** The fields that hold ids. A file names what it uses, so that it suits any workspace. */
const REFERENCES = ["owner", "roleIds", "profileId", "identity", "feed"];

/** A file that leaves `auth` out keeps the stored one. */
const OMITTED = ["auth"];

function entryOf(body: TObject, fields: object, names: Map<unknown, string>): Fields {
  const named = (value: unknown): unknown => (Array.isArray(value) ? value.map(named) : (names.get(value) ?? value));
  const entries = Object.keys(body.properties).flatMap((field) => {
    const value: unknown = Reflect.get(fields, field);
    if (value === undefined || OMITTED.includes(field)) return [];
    return [[field, REFERENCES.includes(field) ? named(value) : value]];
  });
  return Object.fromEntries(entries);
}

/** Replies leave out an OpenAPI document that was given whole, because of its size. */
async function shownFields(kind: AnyKind, record: Stored<object>, records: Records): Promise<object> {
  return { ...viewOf(record), ...(kind.plural === toolsets.plural && (await kind.bodyOf?.(record, records))) };
}

/** By agent id: its schedules and subscriptions. */
async function listsOf(workspaceId: string, store: Reader, names: Map<unknown, string>) {
  const byAgent = new Map<string, Record<string, Fields[]>>();
  for (const kind of AGENT_LISTS) {
    for await (const record of namedArrangements(kind, store, workspaceId)) {
      const lists = byAgent.get(record.agentId) ?? {};
      (lists[kind.plural] ??= []).push(entryOf(kind.body, record, names));
      byAgent.set(record.agentId, lists);
    }
  }
  return byAgent;
}

export async function exportWorkspace(records: Records, store: Reader): Promise<WorkspaceFile> {
  const names = new Map<unknown, string>();
  const file: Record<string, Fields[]> = {};
  for (const kind of KINDS) {
    const all = (await records.all(kind)).filter(({ name }) => name !== SCRIPT_MODEL);
    const lists = kind.plural === agents.plural ? await listsOf(records.workspaceId, store, names) : undefined;
    for (const record of all.sort((left, right) => (left.name < right.name ? -1 : 1))) {
      names.set(record.id, record.name);
      const entry = entryOf(kind.body, await shownFields(kind, record, records), names);
      (file[kind.plural] ??= []).push({ ...entry, ...lists?.get(record.id) });
    }
  }
  return file;
}
