import Type, { type Static } from "typebox";
import { newId } from "../../actors/ids.ts";
import { JsonObject } from "../../actors/records.ts";
import type { Caller } from "../caller.ts";
import type { Write } from "../store/store.ts";
import type { Meta } from "./kind.ts";
import { controlKeys } from "./records.ts";

/** One line of the change log. It holds records as the API shows them, and so no secret. */
export const AuditEntry = Type.Object({
  id: Type.String(),
  at: Type.String(),
  by: Type.String({ description: "operator, writ, key:NAME or agent:NAME" }),
  keyId: Type.Optional(Type.String()),
  agentId: Type.Optional(Type.String()),
  turnId: Type.Optional(Type.String()),
  action: Type.Enum(["create", "update", "delete"]),
  kind: Type.String(),
  recordId: Type.String(),
  name: Type.String(),
  version: Type.Integer(),
  before: Type.Optional(JsonObject),
  after: Type.Optional(JsonObject),
});
export type AuditEntry = Static<typeof AuditEntry>;

type Shown = Pick<Meta, "id" | "name" | "version" | "updatedAt">;

export function auditWrites(caller: Caller, kind: string, before?: Shown, after?: Shown): Write[] {
  const record = after ?? before;
  if (record === undefined) return [];
  const entry: AuditEntry = {
    id: newId("change"),
    at: after?.updatedAt ?? new Date().toISOString(),
    by: caller.name,
    keyId: caller.key?.id,
    ...caller.turn,
    action: after ? (before ? "update" : "create") : "delete",
    kind,
    recordId: record.id,
    name: record.name,
    version: record.version,
    before,
    after,
  };
  return [[controlKeys.audit(caller.workspaceId) + entry.id, JSON.stringify(entry)]];
}
