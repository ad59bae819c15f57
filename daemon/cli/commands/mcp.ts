import { examples, type Register } from "../cli.ts";
import { remoteEndpoint } from "../endpoint.ts";

export const registerMcp: Register = (program, cli) => {
  program
    .command("mcp")
    .summary("serve an agent's tools to an MCP client, over stdio")
    .description("Serves an agent's tools to an MCP client, over stdio. WRIT_API_KEY must be bound to that agent.")
    .argument("<agent>", "the agent's name or id")
    .addHelpText("after", examples("WRIT_API_KEY=... writ mcp coder --url http://127.0.0.1:7420"))
    .action(async (agent: string) => {
      // Whatever starts this command is an agent, so it is never handed the admin socket.
      cli.endpoint = await remoteEndpoint(cli);
      const { relayMcp } = await import("../mcp-relay.ts");
      await relayMcp(cli, agent);
    });
};
