/** Inputs that the tools for schedules and for subscriptions share. */

import Type from "typebox";
import type { BuiltinCall } from "../../gateways/action/builtin.ts";

/** An agent never names a thread, so it cannot speak into one that is someone else's. */
export const ThreadChoice = Type.Optional(
  Type.Enum(["new", "current"], { default: "new", description: "Where its turns run: each on a new thread, or here" }),
);

export const threadIdOf = (choice: string | undefined, { thread }: BuiltinCall) =>
  choice === "current" ? thread.threadId : undefined;

export const PageInput = {
  after: Type.Optional(Type.String({ maxLength: 128, description: "The last id of the previous page" })),
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000, default: 100 })),
};
