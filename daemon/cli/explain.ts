/** Puts a failure into words for the person at the terminal. */

import { ApiError, ConnectionError } from "../client/index.ts";
import { WritError } from "../errors.ts";
import { FileError } from "../files/file-error.ts";
import { StartError } from "../start-error.ts";
import type { Cli } from "./cli.ts";
import { Failure } from "./failure.ts";

function outOfReach({ endpoint }: Cli, { cause, message }: ConnectionError): string {
  const where = endpoint && ("url" in endpoint ? endpoint.url : endpoint.socketPath);
  const code: unknown = Reflect.get(Object(cause), "code");
  if (code === "ENOENT" || code === "ECONNREFUSED") {
    return `No daemon is running at ${where}. Start one with \`writ serve\`, or say where it is with --data or --url.`;
  }
  if (code === "EACCES") return `This user may not open ${where}. Run as the daemon's user, or use --url and a key.`;
  return `The daemon at ${where} gave no answer: ${message}.`;
}

/** Gives nothing for a fault in Writ itself, whose stack is worth seeing. */
export async function explain(error: unknown, cli: Cli): Promise<string | undefined> {
  if (error instanceof ConnectionError) return outOfReach(cli, error);
  if (!(error instanceof Error)) return undefined;
  const isExpected = [Failure, FileError, StartError, WritError, ApiError].some((kind) => error instanceof kind);
  return isExpected || "syscall" in error ? error.message : undefined;
}
