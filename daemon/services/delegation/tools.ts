import Type from "typebox";
import { checkRole } from "../../../policy/check-role.ts";
import type { FrozenRole } from "../../../policy/frozen-config.ts";
import { RoleRules } from "../../../policy/schemas.ts";
import type { Control } from "../../control/control.ts";
import { bodySchema } from "../../control/kind.ts";
import { roles } from "../../control/kinds/roles.ts";
import { save } from "../../control/save.ts";
import { type BuiltinCall, builtin } from "../../gateways/action/builtin.ts";
import { writeRole } from "./write-role.ts";

const { allow, deny } = RoleRules.properties;
const { name } = bodySchema({}).properties;
const roleId = Type.String({ minLength: 1, maxLength: 128, description: "The role's id or name" });

const shown = ({ id, name, version, allow, deny }: FrozenRole) => ({ id, name, version, allow, deny });

/** Warnings come from the agent's own tools alone, since any others would tell it of toolsets that it cannot find. */
function withWarnings(role: FrozenRole, { snapshot }: BuiltinCall) {
  const findable = new Map(snapshot.config.tools.map((tool) => [tool.id, tool]));
  const { warnings } = checkRole({ allow: role.allow }, findable);
  return { ...shown(role), ...(warnings.length > 0 && { warnings }) };
}

export function roleTools(control: Control) {
  return [
    builtin({
      name: "roles.list",
      description: "List the workspace's roles, with what each allows and denies. `held` marks your own",
      input: {},
      effect: "read",
      async run(_input, { snapshot: { claims, config } }) {
        const all = await control.records(claims.workspaceId).all(roles);
        return { roles: all.map((role) => ({ ...shown(role), held: config.roles.some(({ id }) => id === role.id) })) };
      },
    }),
    builtin({
      name: "roles.create",
      description:
        "Create a role. It may allow only what you hold yourself, under conditions at least as strict as yours. " +
        "Only built-in tools can be denied",
      input: { name, allow, deny },
      effect: "write",
      run: (body, call) =>
        writeRole(control, call, async (transaction) => {
          const { record: after } = await save(transaction, roles, { body });
          return { after, output: withWarnings(after, call) };
        }),
    }),
    builtin({
      name: "roles.update",
      description:
        "Replace the given fields of a role. You may add only what you hold yourself, and remove a deny only if you " +
        "hold its tools outright. The change reaches later turns, and not this one",
      input: { roleId, name: Type.Optional(name), allow: Type.Optional(allow), deny },
      effect: "write",
      run: ({ roleId, ...body }, call) =>
        writeRole(control, call, async (transaction) => {
          const before = await transaction.records.get(roles, roleId);
          const { record: after } = await save(transaction, roles, { previous: before, body, patch: true });
          return { before, after, output: withWarnings(after, call) };
        }),
    }),
    builtin({
      name: "roles.delete",
      description: "Delete a role, and drop it from every profile. If it denies tools, you must hold them outright",
      input: { roleId },
      effect: "write",
      run: ({ roleId }, call) =>
        writeRole(control, call, async (transaction) => {
          const before = await transaction.records.get(roles, roleId);
          await transaction.remove(roles, before);
          return { before, output: { id: before.id, name: before.name, deleted: true } };
        }),
    }),
  ];
}
