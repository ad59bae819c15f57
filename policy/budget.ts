import Type, { type Static } from "typebox";

export const Budget = Type.Object(
  {
    maxTurns: Type.Optional(Type.Integer({ minimum: 0 })),
    maxTokens: Type.Optional(Type.Integer({ minimum: 0 })),
    maxUsd: Type.Optional(Type.Number({ minimum: 0 })),
    period: Type.Optional(Type.Enum(["day", "month", "total"], { description: "Days and months are UTC" })),
    hard: Type.Optional(Type.Boolean({ description: "Reserve each model call's worst case first" })),
  },
  { additionalProperties: false },
);
export type Budget = Static<typeof Budget>;
