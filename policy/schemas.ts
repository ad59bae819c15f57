import Type, { type Static } from "typebox";
import { MAX_CONDITIONS, MAX_ENTRIES, MAX_PATH_LENGTH } from "./limits.ts";
import { OPERATOR_NAMES } from "./operators.ts";

export const Condition = Type.Object(
  {
    path: Type.String({ maxLength: MAX_PATH_LENGTH, description: "The field to test, such as input.region" }),
    op: Type.Unsafe<(typeof OPERATOR_NAMES)[number]>(Type.String({ enum: OPERATOR_NAMES })),
    value: Type.Optional(Type.Unknown({ description: "What to compare the field with" })),
    valueFrom: Type.Optional(
      Type.String({ maxLength: MAX_PATH_LENGTH, description: "A path outside input that gives the value" }),
    ),
  },
  { additionalProperties: false },
);
export type Condition = Static<typeof Condition>;

export const Conditions = Type.Array(Condition, { minItems: 1, maxItems: MAX_CONDITIONS });
export type Conditions = Static<typeof Conditions>;

/** An empty `where`, and a `where` on a deny, pass here so that `checkRole` can refuse them with the remedy. */
export const RoleEntry = Type.Union([
  Type.String({ description: "A selector, such as tool:builtin:web.*" }),
  Type.Object(
    {
      tool: Type.String({ description: "A selector" }),
      where: Type.Optional(Type.Array(Condition, { maxItems: MAX_CONDITIONS })),
    },
    { additionalProperties: false },
  ),
]);
export type RoleEntry = Static<typeof RoleEntry>;

export const RoleRules = Type.Object(
  {
    allow: Type.Array(RoleEntry, { maxItems: MAX_ENTRIES }),
    deny: Type.Optional(Type.Array(RoleEntry, { maxItems: MAX_ENTRIES })),
  },
  { additionalProperties: false },
);
export type RoleRules = Static<typeof RoleRules>;
