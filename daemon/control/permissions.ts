/** What an agent could do if a turn were admitted now. Both answers come from the engine that enforces. */

import Type, { type Static } from "typebox";
import type { CallDecision } from "../../actors/events.ts";
import { judge } from "../../actors/judge.ts";
import type { Evaluate } from "../../actors/ports.ts";
import { JsonObject } from "../../actors/records.ts";
import { toolboxOf } from "../../actors/toolbox.ts";
import type { FrozenConfig, FrozenTool } from "../../policy/frozen-config.ts";
import { Condition } from "../../policy/schemas.ts";
import { contextOf, type SnapshotClaims, TRIGGERS } from "../../policy/snapshot.ts";

const Grant = Type.Object({
  role: Type.String(),
  roleId: Type.Optional(Type.String()),
  entry: Type.Integer(),
  selector: Type.String(),
  where: Type.Optional(Type.Array(Condition)),
});

const Versioned = Type.Object({ id: Type.String(), name: Type.String(), version: Type.Integer() });

export const Permissions = Type.Object({
  profile: Versioned,
  roles: Type.Array(Versioned),
  tools: Type.Array(
    Type.Object({ tool: Type.String(), access: Type.Enum(["allowed", "conditional"]), grants: Type.Array(Grant) }),
  ),
  denied: Type.Array(Type.Object({ tool: Type.String(), denies: Type.Array(Grant) })),
});
export type Permissions = Static<typeof Permissions>;

export function permissionsOf(config: FrozenConfig, builtins: ReadonlyMap<string, FrozenTool>): Permissions {
  const { reach } = toolboxOf(config).access;
  return {
    profile: config.profile,
    roles: config.roles.map(({ id, name, version }) => ({ id, name, version })),
    tools: config.tools.map(({ id }) => {
      const { access, grants } = reach(id);
      return { tool: id, access: access === "allowed" ? access : "conditional", grants };
    }),
    denied: [...builtins.keys()]
      .sort()
      .flatMap((tool) => (reach(tool).access === "denied" ? [{ tool, denies: reach(tool).grants }] : [])),
  };
}

export const ThreadFacts = Type.Object(
  { subject: Type.Optional(Type.String({ minLength: 1, maxLength: 256 })), attributes: Type.Optional(JsonObject) },
  { additionalProperties: false },
);

export const CheckBody = Type.Object(
  {
    tool: Type.String({ minLength: 1, maxLength: 256, description: "An id, or a name such as billing.refund" }),
    input: Type.Optional(JsonObject),
    thread: Type.Optional(Type.Union([ThreadFacts, Type.String({ description: "A thread's id" })])),
    trigger: Type.Optional(Type.Enum(TRIGGERS)),
  },
  { additionalProperties: false },
);
export type CheckBody = Static<typeof CheckBody>;

export type CheckResult = CallDecision & { tool: string; input: Record<string, unknown> };

export const CheckResult = Type.Object({
  allowed: Type.Boolean({ description: "The roles' answer" }),
  verdict: Type.Enum(["allow", "ask", "block", "deny"], {
    description: "Takes in the tool's schema and the hooks too",
  }),
  reason: Type.String(),
  tool: Type.String(),
  input: Type.Object({}, { description: "As it would run, after rewrites and defaults" }),
  role: Type.Optional(Type.String()),
  entry: Type.Optional(Type.Integer()),
  failed: Type.Optional(Type.Array(JsonObject, { description: "Each condition that failed, with the value found" })),
  hook: Type.Optional(Type.Integer()),
});

type Circumstances = Pick<SnapshotClaims, "agentId" | "agentName" | "subject" | "attributes" | "trigger">;

export async function checkCall(
  config: FrozenConfig,
  circumstances: Circumstances,
  call: { tool: string; input?: Record<string, unknown> },
  needs: { evaluate: Evaluate; catalog: () => Promise<ReadonlyMap<string, FrozenTool>> },
): Promise<CheckResult> {
  const claims = { workspaceId: "", threadId: "", turnId: "", configSha256: "", iat: 0, ...circumstances };
  const context = contextOf({ claims, config });
  const { tool, input, decision } = await judge(
    config,
    context,
    { name: call.tool, input: call.input ?? {} },
    needs.evaluate,
  );
  // A model is never told why it cannot find a tool, but whoever may check is.
  const hidden = !toolboxOf(config).find(tool) && (await needs.catalog()).has(tool);
  return { ...decision, ...(hidden && toolboxOf(config).access.explain(tool, input, context)), tool, input };
}
