import { Option } from "commander";
import { ApiError, type Wait } from "../../client/index.ts";
import type { ResolveBody } from "../../services/waits/routes.ts";
import { type Cli, examples, type Register } from "../cli.ts";
import { callText, waitLines } from "../describe.ts";
import { Failure } from "../failure.ts";
import { createNames } from "../names.ts";
import { oneLine } from "../safe-text.ts";
import { isParked, lastSeq, showOutcome, traceOf, watch } from "../watch.ts";

interface AnswerOptions {
  agent?: string;
  by?: string;
  reason?: string;
  detach?: boolean;
}

async function listWaits(cli: Cli, agent: string | undefined, { kind }: { kind?: Wait["kind"] }) {
  const client = await cli.connect();
  const waits = await (agent === undefined ? client : client.agent(agent)).waits.all({ kind });
  if (cli.options.json) return cli.printJson(waits);
  if (waits.length === 0) cli.note("Nothing is waiting.");
  const nameOf = createNames(client);
  for (const [index, wait] of waits.entries()) {
    cli.print(`${index === 0 ? "" : "\n"}${wait.id}  ${oneLine(await nameOf("agents", wait.agentId))}`, "bold");
    cli.print(waitLines(cli, wait).join("\n"));
  }
}

/** A key that may only approve cannot read the thread, and so gets no further than the answer. */
function unlessForbidden(error: unknown): undefined {
  if (!(error instanceof ApiError && error.code === "forbidden")) throw error;
}

async function answer(cli: Cli, id: string, done: string, body: ResolveBody, options: AnswerOptions) {
  const client = await cli.connect();
  const wait = await (options.agent === undefined ? client : client.agent(options.agent)).waits.get(id);
  const agent = client.agent(wait.agentId);
  const after = options.detach ? undefined : await lastSeq(agent, wait.threadId).catch(unlessForbidden);
  const resolved = await agent.waits.resolve(id, { ...body, by: options.by, reason: options.reason });
  cli.show(resolved, () => cli.print(`${done} ${callText(wait)}`));
  if (after === undefined || cli.options.json) return;
  const see = traceOf(cli, () => wait.turnId);
  const begin = async () => wait.turnId;
  showOutcome(cli, await watch(cli, { agent, threadId: wait.threadId, after, see, begin, until: isParked }));
}

function parseValue(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Failure("With --parse, the answer must be JSON. Leave --parse out to send it as text.");
  }
}

export const registerWaits: Register = (program, cli) => {
  program
    .command("waits")
    .description("list the approvals and other waits that are open")
    .argument("[agent]", "only this agent's")
    .addOption(new Option("--kind <kind>", "only this kind").choices(["approval", "result", "timer", "feed"]))
    .addHelpText("after", examples("writ waits", "writ waits support --kind approval --json"))
    .action((agent: string | undefined, options: object) => listWaits(cli, agent, options));

  const answering = (name: string, description: string, example: string) =>
    program
      .command(name)
      .description(description)
      .argument("<wait>", "its id, from `writ waits`")
      .option("--by <person>", "who decided, for the record")
      .option("--agent <agent>", "whose wait it is, for a key that cannot read the inbox")
      .option("--detach", "do not stay to show the rest of the turn")
      .addHelpText("after", examples(`writ ${name} wait_0VbXk3Qe00h2Lm9TzAq1 ${example}`));

  answering("approve", "let a call that is waiting for approval run", "--by ops@example.com")
    .option("--reason <text>", "why, for the record")
    .action((id: string, options: AnswerOptions) => answer(cli, id, "Approved", { decision: "approve" }, options));
  answering("deny", "refuse a call that is waiting for approval", "--reason 'Already refunded'")
    .option("--reason <text>", "why; the model reads it")
    .action((id: string, options: AnswerOptions) => answer(cli, id, "Denied", { decision: "deny" }, options));
  answering("answer", "answer an agent's question, or give a client tool's result", "'Order A1'")
    .argument("<text>")
    .option("--parse", "read the text as JSON")
    .action((id: string, text: string, options: AnswerOptions & { parse?: boolean }) =>
      answer(cli, id, "Answered", { result: options.parse ? parseValue(text) : text }, options),
    );
};
