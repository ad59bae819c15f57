import { type CallOrder, type CallResult, runCall } from "./call.ts";
import { bundleGuest } from "./guest-code.ts";
import { EXPRESSIONS_PROGRAM, type Limits } from "./protocol.ts";
import { type Program, Scheduler } from "./scheduler.ts";

/** `value` is undefined when the expression gives nothing. */
type Evaluation = { value: unknown } | { error: string };

/** Runs whatever a user or an agent wrote. No method rejects, and nothing starts until the first call. */
export interface Sandbox {
  /** Calls a tool of a bundled program, from fresh state. */
  run(order: CallOrder): Promise<CallResult>;
  evaluate(expression: string, data: unknown): Promise<Evaluation>;
  /** Gives a JSONata expression's syntax problem, if it has one. */
  checkExpression(expression: string): Promise<string | undefined>;
  close(): Promise<void>;
}

/** `threads` is how many threads one toolset may keep busy. One more starts when others would otherwise be kept waiting. */
export function createSandbox({ threads, limits }: { threads: number; limits: Limits }): Sandbox {
  const scheduler = new Scheduler(Math.max(1, threads), limits);
  const run = (order: CallOrder) => runCall(scheduler, limits, order);
  let jsonata: Promise<Program> | undefined;

  async function askJsonata(tool: "evaluate" | "check", expression: string, data?: unknown): Promise<Evaluation> {
    jsonata ??= bundleGuest("expressions").then((code) => ({ id: EXPRESSIONS_PROGRAM, code }));
    try {
      const result = await run({
        program: await jsonata,
        lane: `jsonata ${expression}`,
        message: { tool, input: { expression, data } },
        maxOutputBytes: Math.floor(limits.memoryBytes / 4),
      });
      if (result.kind !== "returned") return { error: result.message };
      const { value, error } = result.value as { value?: unknown; error?: string };
      return error === undefined ? { value } : { error };
    } catch (error) {
      jsonata = undefined;
      return { error: `JSONata could not be loaded: ${String(error)}` };
    }
  }

  return {
    run,
    evaluate: (expression, data) => askJsonata("evaluate", expression, data),
    async checkExpression(expression) {
      const result = await askJsonata("check", expression);
      return "error" in result ? result.error : undefined;
    },
    close: () => scheduler.close(),
  };
}
