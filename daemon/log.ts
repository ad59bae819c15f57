/** The daemon's log: JSON lines, which say what happened and where, and never what was said. */

import { type Level, type Logger, pino } from "pino";

/**
 * An error's other fields may hold whatever was being worked on, and so may the messages of these: a parser quotes
 * its input, and Node quotes the argument that it refused.
 */
const quotesInput = (error: Error, code: unknown) =>
  error instanceof SyntaxError || (typeof code === "string" && /^ERR_(INVALID|OUT_OF_RANGE|ASSERTION)/.test(code));

function describeError(error: unknown, depth = 0): object {
  if (!(error instanceof Error)) return { type: typeof error };
  const { name, message, stack = "", cause } = error;
  const code: unknown = Reflect.get(error, "code");
  const frames = stack.slice(stack.indexOf(message) + message.length).match(/(?<=^ +at ).*/gm);
  return {
    type: name,
    code: typeof code === "string" ? code : undefined,
    message: quotesInput(error, code) ? undefined : message,
    stack: frames ?? [],
    cause: cause === undefined || depth === 3 ? undefined : describeError(cause, depth + 1),
  };
}

export function createLog(level: Level | "silent", write: (line: string) => void): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: (error) => describeError(error) },
    },
    { write },
  );
}
