import Type from "typebox";
import { builtin, Outcome } from "../../gateways/action/builtin.ts";

/** Up to ten years. */
export const Seconds = Type.Number({ minimum: 0, maximum: 315_360_000 });

export const waitTools = [
  builtin({
    name: "wait.sleep",
    description: "Pause this turn, for seconds or for months, and then go on",
    input: { seconds: Seconds },
    effect: "read",
    run: async ({ seconds }) =>
      new Outcome({ status: "wait", kind: "timer", message: `Sleeping for ${seconds} s`, seconds }),
  }),
  builtin({
    name: "wait.ask",
    description: "Ask the user a question, and wait for the answer",
    input: { question: Type.String({ minLength: 1 }), timeoutSeconds: Type.Optional(Seconds) },
    effect: "read",
    run: async ({ question, timeoutSeconds }) =>
      new Outcome({ status: "wait", kind: "result", message: question, seconds: timeoutSeconds }),
  }),
];
