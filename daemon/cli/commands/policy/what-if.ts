import { shortName } from "../../../../policy/tool-names.ts";
import { counted } from "../../../amounts.ts";
import type { FlipGroup, WhatIfLine, WhatIfReport } from "../../../services/analysis/what-if.ts";
import type { Cli } from "../../cli.ts";
import { Failure } from "../../failure.ts";
import { oneLine } from "../../safe-text.ts";
import { accessLines } from "./access-lines.ts";
import type { Period } from "./period.ts";
import { withoutSecrets } from "./stand-ins.ts";
import { usingProposal } from "./target.ts";

async function follow(pieces: AsyncIterable<string>, relabel: (label: string) => void): Promise<WhatIfReport> {
  let unfinished = "";
  for await (const piece of pieces) {
    const texts = piece.split("\n");
    texts[0] = unfinished + texts[0];
    unfinished = texts.pop() ?? "";
    for (const line of texts.map((text): WhatIfLine => JSON.parse(text))) {
      if ("report" in line) return line.report;
      relabel(`Replayed ${counted(line.progress.examined, "call")}, with ${counted(line.progress.flipped, "flip")}`);
    }
  }
  throw new Failure("The daemon stopped before it had replayed every call.");
}

function printGroup(cli: Cli, { tool, from, to, calls, agents, moreAgents, examples }: FlipGroup): void {
  const by = agents.join(", ") + (moreAgents ? " and others" : "");
  cli.print(`\n${oneLine(`${from} -> ${to}  ${shortName(tool)}  ${counted(calls, "call")} by ${by}`)}`, "bold");
  for (const { at, turnId, input, why } of examples) {
    cli.print(`  ${at}  ${turnId}  ${oneLine(input ? JSON.stringify(input) : "(a large input)", 160)}`);
    cli.print(`    ${oneLine(why)}`, "dim");
  }
}

export async function whatIf(cli: Cli, options: Period & { file: string; prune?: boolean }): Promise<void> {
  const { file: path, prune, since, until } = options;
  const source = withoutSecrets(await cli.readSource(path));
  const { stream } = await cli.connect();
  const report = await usingProposal(cli, source, (file) => {
    const request = { body: { file, prune, since, until }, headers: { accept: "application/x-ndjson" } };
    return cli.progress("Reading the file", (relabel) =>
      follow(stream("POST", "/v1/policy/what-if", request), relabel),
    );
  });
  cli.show(report, () => {
    const { access, examined, flipped, flips, notes } = report;
    cli.print(accessLines(access).join("\n"));
    const share = `${flipped} of ${counted(examined, "recorded call")}`;
    cli.print(`\n${examined > 0 ? share : "No recorded call"} would get another verdict.`);
    for (const group of flips) printGroup(cli, group);
    for (const note of notes) cli.note(oneLine(note), "dim");
  });
}
