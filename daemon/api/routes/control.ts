/** The same five routes for every kind of control record. */

import type { FastifyRequest } from "fastify";
import Type from "typebox";
import type { Caller } from "../../caller.ts";
import { ApplyReport, applyFile, WorkspaceFile } from "../../control/apply.ts";
import { AuditEntry } from "../../control/audit.ts";
import type { Control } from "../../control/control.ts";
import { type AnyKind, Meta, type Stored, viewOf } from "../../control/kind.ts";
import { apiKeys } from "../../control/kinds/api-keys.ts";
import { KINDS } from "../../control/kinds/index.ts";
import { ROOT, workspaces } from "../../control/kinds/workspaces.ts";
import { withAccessChanges } from "../../control/policies.ts";
import { controlKeys, type Records } from "../../control/records.ts";
import { asFields, save } from "../../control/save.ts";
import type { Transaction } from "../../control/transaction.ts";
import { invalid, WritError } from "../../errors.ts";
import type { Store } from "../../store/store.ts";
import { validate } from "../../validation.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../paging.ts";
import { type Access, type Call, type Route, route } from "../route.ts";

/** The version that `If-Match` names, quoted or not. */
export function expectedVersion({ headers }: FastifyRequest): number | undefined {
  const header = headers["if-match"];
  if (header === undefined || header === "*") return undefined;
  const [, version] = /^(?:W\/)?"?(\d+)"?$/.exec(header) ?? [];
  if (version === undefined) throw invalid("If-Match", 'must be a version, such as "3"');
  return Number(version);
}

export function checkVersion(request: FastifyRequest, { name, version }: Pick<Meta, "name" | "version">): void {
  const expected = expectedVersion(request) ?? version;
  if (expected !== version)
    throw new WritError("version_mismatch", `${name} is at version ${version}, not ${expected}. Read it again.`);
}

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
      if (previous) checkVersion(request, previous);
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
      access: write,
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
      access: write,
      body: Type.Partial(kind.body),
      bodyHandling: "own",
      reply: View,
      handle: (call) => put(call, idIn(call)),
    }),
    route({
      method: "DELETE",
      path: one,
      summary: `Delete one ${kind.singular}; with dryRun, answer 200 with the access that agents would gain and lose`,
      access: write,
      query: queryOf({ dryRun: Type.Optional(Type.Boolean()) }),
      async handle(call) {
        async function remove(transaction: Transaction) {
          const record = await transaction.records.get(kind, idIn(call));
          checkVersion(call.request, record);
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
      reply: ApplyReport,
      handle: ({ caller, body, query }) => applyFile(control, caller, body, query),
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
