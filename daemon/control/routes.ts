/** The same five routes for every kind of control record, and those that cover all of a workspace's records. */

import Type from "typebox";
import { expectedVersion } from "../api/headers.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../api/paging.ts";
import { type Access, type Call, type Route, route } from "../api/route.ts";
import type { Caller } from "../caller.ts";
import type { Store } from "../store/store.ts";
import { checkVersion, validate } from "../validation.ts";
import { ApplyReport, applyFile, WorkspaceFile } from "./apply.ts";
import { AuditEntry } from "./audit.ts";
import type { Control } from "./control.ts";
import { exportWorkspace } from "./export.ts";
import { type AnyKind, Meta, type Stored, viewOf } from "./kind.ts";
import { apiKeys } from "./kinds/api-keys.ts";
import { KINDS } from "./kinds/index.ts";
import { IN_DOCUMENT } from "./kinds/toolsets.ts";
import { ROOT, workspaces } from "./kinds/workspaces.ts";
import { withAccessChanges } from "./policies.ts";
import { controlKeys, type Records } from "./records.ts";
import { asFields, save } from "./save.ts";
import type { Transaction } from "./transaction.ts";

async function shown(kind: AnyKind, record: Stored<object>, records: Records) {
  return { ...viewOf(record), ...(await kind.live?.(record, records)) };
}

function accessTo({ plural }: AnyKind): { read: Access; write: Access } {
  if (plural === workspaces.plural) return { read: "operator", write: "operator" };
  return { read: ["read", "configure"], write: plural === apiKeys.plural ? "unscoped" : ["configure"] };
}

function kindRoutes(kind: AnyKind, control: Control, store: Store): Route[] {
  const path = `/v1/${kind.plural}`;
  const one = `${path}/${kind.slashes ? "*" : ":id"}`;
  const { read, write } = accessTo(kind);
  const Warnings = Type.Optional(ApplyReport.properties.warnings);
  const View = Type.Object({ ...kind.body.properties, ...Meta.properties, ...kind.shown, warnings: Warnings });
  const changing = { access: write, outlivesKey: kind.plural === apiKeys.plural, mayRound: kind.mayRound };
  const acting = (caller: Caller) => (kind.plural === workspaces.plural ? { ...caller, workspaceId: ROOT } : caller);
  const recordsFor = (caller: Caller) => control.records(acting(caller).workspaceId);
  const idIn = ({ param }: Pick<Call, "param">) => param(kind.slashes ? "rest" : "id");

  async function put({ caller, body, request, reply }: Omit<Call, "query">, idOrName?: string) {
    const records = recordsFor(caller);
    const known = idOrName === undefined ? undefined : await records.get(kind, idOrName);
    if (kind.prefetch && !known) validate(kind.body, body);
    const fetched = await kind.prefetch?.(asFields(body), known, caller, records);
    const { record, revealed } = await control.transact(acting(caller), async (transaction) => {
      const previous = known && (await transaction.records.get(kind, known.id));
      if (previous) checkVersion(previous.name, previous.version, expectedVersion(request));
      return save(transaction, kind, { previous, body, fetched, patch: previous !== undefined });
    });
    reply.header("etag", `"${record.version}"`);
    const warnings = await kind.warnings?.(record, records);
    return { ...(await shown(kind, record, records)), ...revealed, ...(warnings?.length && { warnings }) };
  }

  return [
    route({
      method: "GET",
      path,
      summary: `List the ${kind.plural}`,
      access: read,
      query: PageQuery,
      reply: PageOf(View),
      async handle({ caller, query }) {
        const records = recordsFor(caller);
        const prefix = controlKeys.records(records.workspaceId, kind.plural);
        return pageOf(store.durable, { prefix }, query, ([, value]) => shown(kind, JSON.parse(value), records));
      },
    }),
    route({
      method: "POST",
      path,
      summary: `Create one ${kind.singular}`,
      ...changing,
      body: kind.body,
      bodyHandling: "own",
      reply: View,
      status: 201,
      handle: (call) => put(call),
    }),
    route({
      method: "GET",
      path: one,
      summary: `Read one ${kind.singular}, by id or name`,
      access: read,
      reply: View,
      async handle(call) {
        const record = await recordsFor(call.caller).get(kind, idIn(call));
        call.reply.header("etag", `"${record.version}"`);
        return shown(kind, record, recordsFor(call.caller));
      },
    }),
    route({
      method: "PATCH",
      path: one,
      summary: `Replace the named fields of one ${kind.singular}; null removes one`,
      ...changing,
      body: Type.Partial(kind.body),
      bodyHandling: "own",
      reply: View,
      handle: (call) => put(call, idIn(call)),
    }),
    route({
      method: "DELETE",
      path: one,
      summary: `Delete one ${kind.singular}; with dryRun, answer 200 with the access that agents would gain and lose`,
      ...changing,
      query: queryOf({ dryRun: Type.Optional(Type.Boolean()) }),
      async handle(call) {
        async function remove(transaction: Transaction) {
          const record = await transaction.records.get(kind, idIn(call));
          checkVersion(record.name, record.version, expectedVersion(call.request));
          await transaction.remove(kind, record);
        }
        if (!call.query.dryRun) return control.transact(acting(call.caller), remove);
        call.reply.code(200);
        return control.rehearse(acting(call.caller), (transaction) =>
          withAccessChanges(transaction.records, () => remove(transaction)),
        );
      },
    }),
  ];
}

export function controlRoutes({ control, store }: { control: Control; store: Store }): Route[] {
  return [
    ...KINDS.flatMap((kind) => kindRoutes(kind, control, store)),
    route({
      method: "POST",
      path: "/v1/apply",
      summary: "Apply a workspace file, whole or not at all",
      access: ["configure"],
      query: queryOf({ dryRun: Type.Optional(Type.Boolean()), prune: Type.Optional(Type.Boolean()) }),
      body: WorkspaceFile,
      mayRound: IN_DOCUMENT,
      reply: ApplyReport,
      handle: ({ caller, body, query }) => applyFile(control, caller, body, query),
    }),
    route({
      method: "GET",
      path: "/v1/export",
      summary: "The workspace as a file for /v1/apply, with no secrets",
      access: ["read"],
      reply: WorkspaceFile,
      handle: ({ caller }) =>
        control.consistently(caller.workspaceId, (records) => exportWorkspace(records, store.durable)),
    }),
    route({
      method: "GET",
      path: "/v1/audit",
      summary: "Read the change log, newest first",
      access: ["read"],
      query: PageQuery,
      reply: PageOf(AuditEntry),
      handle: ({ caller, query }) =>
        pageOf(store.durable, { prefix: controlKeys.audit(caller.workspaceId), reverse: true }, query, ([, entry]) =>
          JSON.parse(entry),
        ),
    }),
  ];
}
