import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { parse } from "yaml";

const OPTIONS = { merge: true, maxAliasCount: 10_000, logLevel: "error" } as const;
/** YAML is slow to parse, so longer text would stall every other request. */
const MAX_INLINE_CHARACTERS = 64 * 1024;
const WORKER_TIMEOUT_MS = 60_000;
/** Given as text, the worker runs alike from source and from the build. */
const WORKER_SCRIPT = `const { parentPort, workerData } = require("node:worker_threads");
parentPort.postMessage(require(workerData.library).parse(workerData.text, workerData.options));`;

export async function parseYaml(text: string): Promise<unknown> {
  if (text.length <= MAX_INLINE_CHARACTERS) return parse(text, OPTIONS);
  const workerData = { library: createRequire(import.meta.url).resolve("yaml"), text, options: OPTIONS };
  const worker = new Worker(WORKER_SCRIPT, { eval: true, execArgv: [], workerData });
  const deadline = AbortSignal.timeout(WORKER_TIMEOUT_MS);
  try {
    const [document] = await once(worker, "message", { signal: deadline });
    return document;
  } catch (error) {
    throw deadline.aborted ? new Error("it takes over a minute to parse; convert it to JSON") : error;
  } finally {
    await worker.terminate();
  }
}
