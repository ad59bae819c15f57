/** Puts a failure into words for the person at the terminal. */

import { didYouMean } from "../../policy/problem.ts";
import { ApiError, ConnectionError, connect } from "../client/index.ts";
import { WritError } from "../errors.ts";
import { FileError } from "../files/file-error.ts";
import { StartError } from "../start-error.ts";
import type { Cli } from "./cli.ts";
import { Failure } from "./failure.ts";
import { findKind } from "./kinds.ts";

function outOfReach(cli: Cli, { cause, message }: ConnectionError): string {
  const where = cli.address();
  const code: unknown = Reflect.get(Object(cause), "code");
  if (code === "ENOENT" || code === "ECONNREFUSED") {
    return `No daemon is running at ${where}. Start one with \`writ serve\`, or say where it is with --data or --url.`;
  }
  if (code === "EACCES") return `This user may not open ${where}. Run as the daemon's user, or use --url and a key.`;
  return `The daemon at ${where} gave no answer: ${message}.`;
}

/** Where the daemon says that there is no such record, offers the name that was probably meant. */
async function withNearestName(message: string, cli: Cli): Promise<string> {
  const [claim, singular = "", quoted = ""] = /there is no ([\w ]+) ("(?:[^"\\]|\\.)*")/i.exec(message) ?? [];
  const kind = findKind(singular.toLowerCase().replace(" ", "-"));
  if (claim === undefined || kind?.scope !== "record" || cli.endpoint === undefined) return message;
  const workspace = kind.plural === "workspaces" ? undefined : cli.workspace();
  const records = connect({ ...cli.endpoint, workspace }).listing<{ name: string }>(`/v1/${kind.plural}`);
  const names = (await records.all().catch(() => [])).map(({ name }) => name);
  return message.replace(claim, () => claim + didYouMean(JSON.parse(quoted), names));
}

/** Gives nothing for a fault in Writ itself, whose stack is worth seeing. */
export async function explain(error: unknown, cli: Cli): Promise<string | undefined> {
  if (error instanceof ConnectionError) return outOfReach(cli, error);
  if (!(error instanceof Error)) return undefined;
  const isExpected = [Failure, StartError, WritError].some((kind) => error instanceof kind);
  if (error instanceof ApiError || error instanceof FileError) return withNearestName(error.message, cli);
  return isExpected || "syscall" in error ? error.message : undefined;
}
