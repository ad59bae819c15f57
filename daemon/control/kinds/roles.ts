import type { Static } from "typebox";
import { checkRole } from "../../../policy/check-role.ts";
import { RoleRules } from "../../../policy/schemas.ts";
import { selectorOf } from "../../../policy/selector.ts";
import { invalidFields } from "../../errors.ts";
import { catalogOf } from "../catalog.ts";
import { bodySchema, type Kind } from "../kind.ts";
import { toolsetNamedBy } from "../toolset-handle.ts";

const Body = bodySchema(RoleRules.properties);

export const roles: Kind<Static<typeof Body>, Required<RoleRules>> = {
  plural: "roles",
  singular: "role",
  idPrefix: "role",
  usedByReference: true,
  body: Body,
  max: 64,

  build({ allow, deny = [] }, _edit, { records }) {
    const { problems } = checkRole({ allow, deny }, records.facilities.builtins);
    if (problems.length > 0) throw invalidFields(problems);
    return { allow, deny };
  },

  warnings: async (role, records) =>
    checkRole({ allow: role.allow, deny: role.deny }, await catalogOf(records)).warnings,

  uses: ({ allow }) => allow.map((entry) => toolsetNamedBy(selectorOf(entry))),
};
