import Type, { type Static } from "typebox";
import { Conditions } from "./schemas.ts";

const Expression = (description: string) => Type.String({ minLength: 1, maxLength: 16_384, description });

export const Hook = Type.Object(
  {
    on: Type.Enum(["turn.start", "tool.before", "tool.after", "wait.open", "turn.end"]),
    do: Type.Enum(["block", "ask", "rewrite", "note", "notify"]),
    tool: Type.Optional(Type.String({ description: "A selector" })),
    where: Type.Optional(Conditions),
    unless: Type.Optional(Conditions),
    when: Type.Optional(Expression("JSONata; the hook is skipped when it gives exactly false")),
    message: Type.Optional(Type.String({ maxLength: 4096 })),
    timeoutSeconds: Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: 315_360_000 })),
    expr: Type.Optional(Expression("JSONata: the note, the new input or the new output")),
    url: Type.Optional(Type.String({ maxLength: 2048 })),
    connection: Type.Optional(Type.String()),
    body: Type.Optional(Expression("JSONata: the webhook's body")),
  },
  { additionalProperties: false },
);
export type Hook = Static<typeof Hook>;
