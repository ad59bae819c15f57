/** JSONata as a program for the sandbox, where its time and memory can be bounded. */

import jsonata from "jsonata";

// JSONata takes btoa and atob from `window`, and without one looks for Node's Buffer.
Object.assign(globalThis, { window: globalThis });

interface Question {
  expression: string;
  data?: unknown;
}

/** JSONata's own errors have a code. Any other is the engine's, such as running out of memory, and ends the call. */
function explain(error: unknown): { error: string } {
  const { code, message, position }: Partial<jsonata.JsonataError> = Object(error);
  if (code === undefined) throw error;
  return { error: `${message ?? code}${position === undefined ? "" : ` (at position ${position})`}` };
}

/** Refuses what JSON would silently turn into something else. */
function requireData(value: unknown): void {
  const fields = typeof value === "object" && value !== null ? value : {};
  if (typeof value === "function" || "_jsonata_function" in fields || "_jsonata_lambda" in fields) {
    throw new TypeError("The expression gives a function, not a value.");
  }
  if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`The expression gives ${value}.`);
  Object.values(fields).forEach(requireData);
}

async function evaluate({ expression, data }: Question) {
  const value: unknown = await jsonata(expression).evaluate(data);
  requireData(value);
  return { value };
}

async function check({ expression }: Question) {
  jsonata(expression);
  return {};
}

// WebAssembly compiles each function when it is first called, and the first expression should not be charged for that.
await evaluate({ expression: "$contains($string(list[$ > 1]), /2/)", data: { list: [1, 2] } });

export default {
  tools: {
    evaluate: { run: (question: Question) => evaluate(question).catch(explain) },
    check: { run: (question: Question) => check(question).catch(explain) },
  },
};
