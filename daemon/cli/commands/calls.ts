import { once } from "node:events";
import { InvalidArgumentError } from "commander";
import type { CallQuery } from "../../services/calls/routes.ts";
import type { RecordedCall } from "../../services/calls/search.ts";
import { type Cli, examples, type Register } from "../cli.ts";
import { oneLine } from "../safe-text.ts";
import { withPeriod } from "./policy/period.ts";

const USUAL_LIMIT = 50;

function atLeastOne(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number, 1 or more.");
  return Number(text);
}

/** The API's pages are followed, and not its stream, so that one loop serves an export with a limit and without. */
async function* search(cli: Cli, query: CallQuery, limit: number): AsyncGenerator<RecordedCall> {
  const calls = (await cli.connect()).listing<RecordedCall, CallQuery>("/v1/calls");
  let count = 0;
  for await (const call of calls.each({ ...query, limit: Math.min(limit, 1000) })) {
    yield call;
    if (++count === limit) return;
  }
}

async function listCalls(cli: Cli, { limit, jsonl, ...query }: CallQuery & { limit?: number; jsonl?: boolean }) {
  const calls: RecordedCall[] = [];
  for await (const call of search(cli, query, limit ?? (jsonl ? Infinity : USUAL_LIMIT))) {
    if (jsonl) cli.print(JSON.stringify(call));
    else calls.push(call);
    if (cli.host.stdout.writableNeedDrain) await once(cli.host.stdout, "drain");
  }
  if (jsonl) return;
  const { shortName } = await import("../../../policy/tool-names.ts");
  const rowOf = ({ at, agentName, tool, verdict, approved, input, reason }: RecordedCall) => [
    at.replace(/\.\d+/, ""),
    agentName,
    oneLine(shortName(tool), 60),
    verdict === "ask" ? `ask, ${approved ? "approved" : "refused"}` : verdict,
    oneLine(JSON.stringify(input), 60),
    verdict === "allow" ? "" : oneLine(reason, 100),
  ];
  cli.show(calls, () => {
    if (calls.length === 0) return cli.note("No call matches.");
    cli.table(["time", "agent", "tool", "verdict", "input", "reason"], calls.map(rowOf));
  });
}

export const registerCalls: Register = (program, cli) => {
  const command = program
    .command("calls")
    .description("search the workspace's calls, newest first")
    .option("--agent <agent>", "only this agent's")
    .option("--tool <tool>", "only this tool's: a name such as billing.refund or billing.*, or a selector")
    .option("--verdict <verdicts>", "only allow, ask, block or deny; several with commas between");
  withPeriod(command)
    .option("-n, --limit <count>", `at most so many (default: ${USUAL_LIMIT}, or all with --jsonl)`, atLeastOne)
    .option("--jsonl", "export as JSON Lines")
    .addHelpText("after", examples("writ calls --verdict deny,block --since 1d", "writ calls --jsonl > calls.jsonl"))
    .action((options) => listCalls(cli, options));
};
