import { didYouMean } from "../../../policy/problem.ts";
import { shortName } from "../../../policy/tool-names.ts";
import type { Client } from "../../client/index.ts";
import type { CheckBody, Permissions } from "../../control/permissions.ts";
import { type Cli, examples, jsonObject, type Register } from "../cli.ts";
import { callText, conditionsText, VERDICTS } from "../describe.ts";
import { oneLine } from "../safe-text.ts";

interface CheckOptions {
  subject?: string;
  attributes?: string;
  trigger?: CheckBody["trigger"];
}

function showPermissions(cli: Cli, { profile, roles, tools, denied }: Permissions): void {
  const versioned = ({ name, version }: Permissions["profile"]) => `${name} (version ${version})`;
  cli.print(`Profile: ${versioned(profile)}\nRoles: ${roles.map(versioned).join(", ") || "none"}\n`);
  const granted = tools.flatMap(({ tool, access, grants }) =>
    grants
      .filter(({ where }) => access === "conditional" || where === undefined)
      .map(({ role, where = [] }) => [shortName(tool), access, role, conditionsText(where)]),
  );
  const refused = denied.flatMap(({ tool, denies }) => denies.map(({ role }) => [shortName(tool), "denied", role]));
  if (granted.length + refused.length === 0) cli.print("It may use no tools.");
  else cli.table(["tool", "access", "role", "where"], [...granted, ...refused]);
}

async function nearestTool(client: Client, tool: string): Promise<string> {
  const names = (await client.tools.all()).map(({ id }) => shortName(id));
  return names.includes(shortName(tool)) ? "" : didYouMean(shortName(tool), names);
}

async function check(cli: Cli, agent: string, tool: string, json: string, options: CheckOptions): Promise<void> {
  const { subject, trigger } = options;
  const input = jsonObject(json === "-" ? await cli.readText("-") : json, "The input");
  const attributes = options.attributes === undefined ? undefined : jsonObject(options.attributes, "--attributes");
  const client = await cli.connect();
  const result = await client.agent(agent).check({ tool, input, thread: { subject, attributes }, trigger });
  if (result.verdict === "deny" || result.verdict === "block") cli.exitCode = 1;
  if (cli.options.json) return cli.printJson(result);
  const { word, style } = VERDICTS[result.verdict];
  const hint = result.verdict === "deny" && !result.failed ? await nearestTool(client, result.tool) : "";
  cli.print(`${word}: ${oneLine(result.reason + hint)}`, style);
  if (result.rewritten) cli.print(`A hook rewrites the call to ${callText(result)}`);
}

export const registerPermissions: Register = (program, cli) => {
  program
    .command("permissions")
    .description("show what an agent's roles allow, as of now")
    .argument("<agent>")
    .addHelpText("after", examples("writ permissions support"))
    .action(async (agent: string) => {
      const permissions = await (await cli.connect()).agent(agent).permissions();
      cli.show(permissions, () => showPermissions(cli, permissions));
    });

  program
    .command("check")
    .summary("decide a call without running it")
    .description(
      "Decides a call, with roles and hooks, and runs nothing. It exits with 1 if the call would be refused.",
    )
    .argument("<agent>")
    .argument("<tool>", "such as billing.refund")
    .argument("[json]", "the call's input; - reads it from stdin", "{}")
    .option("--subject <subject>", "as if on a thread with this subject")
    .option("--attributes <json>", "as if on a thread with these attributes")
    .option("--trigger <trigger>", "as if the turn came from api, chat, mcp, schedule, feed or self")
    .addHelpText("after", examples(`writ check support billing.refund '{"order":"A2","region":"us","amount":20}'`))
    .action((agent: string, tool: string, json: string, options: CheckOptions) =>
      check(cli, agent, tool, json, options),
    );
};
