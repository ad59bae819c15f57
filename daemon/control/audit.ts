import Type, { type Static } from "typebox";
import { JsonObject } from "../../actors/records.ts";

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
