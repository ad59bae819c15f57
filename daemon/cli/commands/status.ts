import { counted } from "../../amounts.ts";
import type { Client } from "../../client/index.ts";
import { examples, type Register } from "../cli.ts";
import { brief } from "../describe.ts";

const MAX_COUNTED_WAITS = 1000;

async function statusOf(client: Client) {
  const { status } = await client.health();
  const [agents, toolsets, models, waits] = await Promise.all([
    client.agents.all(),
    client.toolsets.all(),
    client.models.all(),
    client.waits.page({ limit: MAX_COUNTED_WAITS }),
  ]);
  const stopped = agents.flatMap(({ name, status }) =>
    status === "active" ? [] : [`The agent ${name} is ${status}.`],
  );
  const broken = toolsets.flatMap(({ name, error }) => {
    const place = error?.file === undefined ? "" : `${error.file}${error.line ? `:${error.line}` : ""}: `;
    return error ? [`The toolset ${name} did not load: ${place}${error.message}`] : [];
  });
  return {
    status,
    agents: agents.length,
    toolsets: toolsets.length,
    tools: toolsets.reduce((sum, { toolCount }) => sum + toolCount, 0),
    models: models.map(({ name }) => name),
    waits: waits.data.length,
    moreWaits: waits.nextCursor !== null,
    problems: [...stopped, ...broken],
  };
}

export const registerStatus: Register = (program, cli) => {
  program
    .command("status")
    .description("say whether the daemon is serving, and what needs attention")
    .addHelpText("after", examples("writ status", "writ status --url https://writ.example.com"))
    .action(async () => {
      const status = await statusOf(await cli.connect());
      cli.show(status, () => {
        cli.table(
          [],
          [
            ["Daemon", `serving at ${cli.address()}`],
            ["Agents", status.agents],
            ["Toolsets", `${status.toolsets}, with ${counted(status.tools, "tool")}`],
            ["Models", brief(status.models.join(", "))],
            ["Open waits", `${status.waits}${status.moreWaits ? " and more" : ""}`],
          ],
        );
        for (const problem of status.problems) cli.print(brief(problem), "yellow");
      });
    });
};
