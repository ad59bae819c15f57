import type { Proof } from "../../../actors/receipt/verify.ts";
import { messageOf } from "../../errors.ts";
import { type Cli, examples, type Register } from "../cli.ts";
import { Failure } from "../failure.ts";

/** Not `readSource`: a receipt must be read exactly as JSON, and may run to many megabytes. */
async function readJson(cli: Cli, path: string): Promise<unknown> {
  const text = await cli.readText(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Failure(`${path}: this is not JSON (${messageOf(error)}). Save the API's reply as it came.`);
  }
}

function printProof(cli: Cli, { turnId, status, events, claims, calls }: Proof): void {
  const turn = claims ? `${turnId} of agent ${claims.agentName}` : `${turnId}, which was never admitted,`;
  cli.print(`Valid: ${turn} ended as ${status}.`, "green");
  cli.print(
    `Its ${events} events are as they were sealed${calls.length > 0 ? ", and its snapshot bears out each call:" : "."}`,
  );
  if (calls.length === 0) return;
  cli.table(
    ["tool", "verdict", "status", "approved by"],
    calls.map(({ tool, verdict, status, approvedBy }) => [tool, verdict, status, approvedBy]),
  );
}

export const registerVerify: Register = (program, cli) => {
  program
    .command("verify")
    .description("check a turn's receipt, with no daemon")
    .argument("<receipt>", "the reply of GET /v1/agents/AGENT/turns/TURN/receipt, or - for stdin")
    .requiredOption("--keys <jwks>", "the reply of GET /v1/signing-keys")
    .addHelpText("after", examples("writ verify receipt.json --keys keys.json"))
    .action(async (path: string, options: { keys: string }) => {
      const { verifyReceipt } = await import("../../../actors/receipt/verify.ts");
      const verification = verifyReceipt(await readJson(cli, path), await readJson(cli, options.keys));
      if (!verification.valid) cli.exitCode = 1;
      cli.show(verification, () =>
        verification.valid ? printProof(cli, verification) : cli.print(`Not valid. ${verification.problem}`, "red"),
      );
    });
};
