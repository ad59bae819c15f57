import type { Wait } from "../../../actors/records.ts";
import { shortName } from "../../../policy/tool-names.ts";

/** Says what a turn is waiting for, to a client that can show nothing but text. */
export function describeWait({ id, kind, tool, message, expiresAt }: Wait): string {
  const name = shortName(tool);
  switch (kind) {
    case "approval":
      return `${name} is waiting for approval: ${message}\nAn approver can run \`writ approve ${id}\` or \`writ deny ${id}\`.`;
    case "result":
      return `${name} is waiting for an answer (${id}): ${message}`;
    case "timer":
      return `${name} is waiting until ${expiresAt}.`;
    case "feed":
      return `${name} is waiting for a message on a feed.`;
  }
}
