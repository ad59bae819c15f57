import type { Scope } from "../../caller.ts";
import { examples, type Register, severalValues } from "../cli.ts";
import { spanMs } from "../span.ts";

interface KeyOptions {
  scopes?: Scope[];
  agent?: string;
  expires?: string;
}

/** Whatever is not a span is left for the daemon to read as a time. */
function expiryOf(text: string): string {
  const lifeMs = spanMs(text);
  return lifeMs === undefined ? text : new Date(Date.now() + lifeMs).toISOString();
}

export const registerKey: Register = (program, cli) => {
  program
    .command("key")
    .description("make API keys")
    .command("create")
    .summary("make an API key, and print it once")
    .description(
      "Makes an API key and prints it, once. Without --scopes or --agent, it can do anything in its workspace.",
    )
    .argument("[name]", "what the change log calls it")
    .option("--scopes <scopes>", "any of read, turns, approve, publish and configure, with commas", severalValues)
    .option("--agent <agent>", "confine it to its own threads with this agent")
    .option("--expires <when>", "a span such as 12h or 30d, or a time such as 2030-01-31T09:00:00Z", expiryOf)
    .addHelpText(
      "after",
      examples(
        "export WRIT_API_KEY=$(writ key create ci --scopes read,configure)",
        "writ key create web --agent support --expires 90d",
      ),
    )
    .action(async (given: string | undefined, { scopes, agent, expires }: KeyOptions) => {
      const name = given ?? `key-${Date.now().toString(36)}`;
      const created = await (await cli.connect()).apiKeys.create({ name, scopes, agentId: agent, expiresAt: expires });
      cli.show(created, () => {
        cli.print(created.key);
        cli.note(`Made the key ${name}. It will not be shown again.`, "dim");
      });
    });
};
