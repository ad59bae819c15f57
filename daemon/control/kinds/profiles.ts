import Type, { type Static } from "typebox";
import { JsonObject } from "../../../actors/records.ts";
import { Hook } from "../../../policy/hook.ts";
import { invalid } from "../../errors.ts";
import { checkUserSchema } from "../../validation.ts";
import { bodySchema, type Kind, type RecordOf } from "../kind.ts";
import { looksLikeId, type Records } from "../records.ts";
import { toolsetNamedBy } from "../toolset-handle.ts";
import { connectionHandle } from "./connections.ts";
import { modelHandle, models, selectModels } from "./models.ts";
import { checkedHook, hookWarnings } from "./profile-hooks.ts";
import { roles } from "./roles.ts";

const Body = bodySchema({
  models: Type.Array(Type.String({ minLength: 1, maxLength: 256 }), {
    maxItems: 32,
    description: "Tried in order: a name, a prefix such as anthropic/*, or a tag such as tag:fast",
  }),
  systemPrompt: Type.Optional(Type.String()),
  hooks: Type.Optional(Type.Array(Hook, { maxItems: 64 })),
  roleIds: Type.Optional(Type.Array(Type.String(), { maxItems: 8 })),
  maxSteps: Type.Optional(
    Type.Integer({ minimum: 1, maximum: 10_000, description: "Model calls a turn; 50 by default" }),
  ),
  outputSchema: Type.Optional(JsonObject),
});
type Body = Static<typeof Body>;

type Fields = Required<Omit<Body, "name" | "outputSchema">> & Pick<Body, "outputSchema">;

async function checkedSelector(selector: string, index: number, records: Records): Promise<string> {
  const path = `models[${index}]`;
  if (selector.slice(0, -1).includes("*")) throw invalid(path, "may hold * only at its end, as in anthropic/*");
  return looksLikeId(selector) ? (await records.referenced(models, selector, path)).name : selector.normalize();
}

export const profiles: Kind<Body, Fields> = {
  plural: "profiles",
  singular: "profile",
  idPrefix: "prof",
  usedByReference: true,
  body: Body,

  async build(
    { models, systemPrompt = "", hooks = [], roleIds = [], maxSteps = 50, outputSchema },
    _edit,
    { records },
  ) {
    checkUserSchema("outputSchema", outputSchema);
    const held = await Promise.all(roleIds.map((role, index) => records.referenced(roles, role, `roleIds[${index}]`)));
    return {
      models: await Promise.all(models.map((selector, index) => checkedSelector(selector, index, records))),
      systemPrompt,
      hooks: await Promise.all(hooks.map((hook, index) => checkedHook(hook, index, records))),
      roleIds: [...new Set(held.map(({ id }) => id))],
      maxSteps,
      outputSchema,
    };
  },

  async warnings(profile, records) {
    const idle = profile.models.length > 0 && selectModels(profile.models, await records.all(models)).length === 0;
    const warnings = await hookWarnings(profile.hooks, records);
    return idle
      ? [{ path: "models", message: "no model in the catalog matches, so turns will fail" }, ...warnings]
      : warnings;
  },

  addresses: ({ hooks = [] }) => hooks.map(({ url }) => url),
  uses: ({ roleIds, models, hooks }) => [
    ...roleIds,
    ...models.map(modelHandle),
    ...hooks.flatMap(({ connection, tool }) => [connectionHandle(connection), toolsetNamedBy(tool)]),
  ],
  release: ({ roleIds }, usedId) =>
    roleIds.includes(usedId) ? { roleIds: roleIds.filter((id) => id !== usedId) } : undefined,
};
export type Profile = RecordOf<typeof profiles>;
