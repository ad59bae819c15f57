import { examples, type Register } from "../cli.ts";

export const registerStop: Register = (program, cli) => {
  program
    .command("cancel")
    .description("cancel a turn, whatever it is doing")
    .argument("<turn>", "its id, from `writ get turns`")
    .option("--agent <agent>", "whose turn it is, for a key that is bound to an agent")
    .option("--reason <text>", "why, for the record")
    .addHelpText("after", examples("writ cancel turn_0VbXk3Qe00h2Lm9TzAq1 --reason 'Wrong customer'"))
    .action(async (id: string, { agent, reason }: { agent?: string; reason?: string }) => {
      const client = await cli.connect();
      const turns = client.agent(agent ?? (await client.turns.get(id)).agentId).turns;
      const turn = await cli.progress("Waiting for its running calls to stop", () => turns.cancel(id, { reason }));
      cli.show(turn, () =>
        cli.print(turn.status === "cancelled" ? `${id} is cancelled.` : `${id} had already ${turn.status}.`),
      );
    });

  program
    .command("suspend")
    .description("cancel all of an agent's turns, and admit none until it is resumed")
    .argument("<agent>")
    .addHelpText("after", examples("writ suspend support"))
    .action(async (name: string) => {
      const agent = await cli.progress("Cancelling its turns", (await cli.connect()).agent(name).suspend);
      cli.show(agent, () => cli.print(`${agent.name} is suspended.`));
    });

  program
    .command("resume")
    .description("let a suspended or held agent run again")
    .argument("<agent>")
    .addHelpText("after", examples("writ resume support"))
    .action(async (name: string) => {
      const agent = await (await cli.connect()).agent(name).resume();
      cli.show(agent, () => cli.print(`${agent.name} is active.`));
    });
};
