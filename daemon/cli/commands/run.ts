import { Option } from "commander";
import type { ThreadOptions } from "../chat.ts";
import { type Cli, examples, type Register } from "../cli.ts";
import { waitLines } from "../describe.ts";
import { Failure } from "../failure.ts";
import { isParked, lastSeq, showOutcome, traceOf, watch } from "../watch.ts";

async function run(cli: Cli, name: string, words: string[], options: ThreadOptions & { wait?: boolean }) {
  const { thread: threadId, subject } = options;
  const input = words.join(" ") === "-" ? await cli.readText("-") : words.join(" ");
  const agent = (await cli.connect()).agent(name);
  const after = threadId === undefined ? 0 : await lastSeq(agent, threadId);
  const posted = await agent.turns.start({ input, threadId, thread: subject === undefined ? undefined : { subject } });
  const stopListening = cli.onSignal("SIGINT", () => {
    stopListening();
    agent.turns.cancel(posted.id, { reason: "Interrupted at the terminal" }).catch(() => {});
  });
  const trace = traceOf(cli, () => posted.id);
  const told = new Set<string>();
  const turn = await watch(cli, {
    agent,
    threadId: posted.threadId,
    after,
    see: trace,
    begin: async () => posted.id,
    until(current) {
      if (!options.wait) return isParked(current);
      for (const wait of current.waits.filter(({ id }) => !told.has(id))) {
        told.add(wait.id);
        cli.note(waitLines(cli, wait).join("\n"), "yellow");
      }
      return false;
    },
  }).finally(stopListening);
  showOutcome(cli, turn);
  if (turn.status === "failed" || turn.status === "cancelled") cli.exitCode = 1;
}

export const registerRun: Register = (program, cli) => {
  const threadCommand = (name: string) =>
    program
      .command(name)
      .argument("<agent>")
      .addOption(new Option("--thread <id>", "go on with this thread").conflicts("subject"))
      .option("--subject <subject>", "whom the new thread is about, such as a customer's id");

  threadCommand("run")
    .summary("run one turn, and show its calls and its output")
    .description("Runs one turn. Its calls go to stderr and its output to stdout. Ctrl-C cancels it.")
    .argument("<text...>", "the input; - reads it from stdin")
    .option("--wait", "stay through approvals and other waits, until the turn ends")
    .addHelpText(
      "after",
      examples(
        `writ run support 'call billing.refund {"order":"A1","region":"eu","amount":20}'`,
        "writ run support - --subject customer-17 < email.txt",
      ),
    )
    .action((name: string, words: string[], options: ThreadOptions) => run(cli, name, words, options));

  threadCommand("chat")
    .summary("talk with an agent, and answer its approvals as they come")
    .description("Talks with an agent. Ctrl-C cancels the turn that is running, and Ctrl-D leaves.")
    .addHelpText("after", examples("writ chat support", "writ chat support --subject customer-17"))
    .action(async (name: string, options: ThreadOptions) => {
      if (cli.options.json) throw new Failure("chat is for people. For JSON, use `writ run --json`.");
      const { chat } = await import("../chat.ts");
      await chat(cli, name, options);
    });
};
