import { shortName } from "../../../../policy/tool-names.ts";
import { counted } from "../../../amounts.ts";
import { path } from "../../../client/http.ts";
import { escapeVariables } from "../../../files/variables.ts";
import type { Suggestion } from "../../../services/analysis/suggest.ts";
import type { Cli } from "../../cli.ts";
import { Failure } from "../../failure.ts";
import { oneLine } from "../../safe-text.ts";
import { toYaml } from "../../to-yaml.ts";
import type { Period } from "./period.ts";

function yamlOf({ role, calls, wider }: Suggestion, agent: string): string {
  const comments = [
    `Drawn from ${counted(calls, "call")} by ${agent}. Apply it, then make it the only role in the profile's roleIds.`,
    ...(wider.length > 0
      ? [`It allows more than the agent's roles do now of: ${wider.map(shortName).join(", ")}`]
      : []),
  ];
  return comments.map((comment) => `# ${oneLine(comment)}\n`).join("") + toYaml(escapeVariables({ roles: [role] }));
}

export async function suggest(cli: Cli, agent: string, { name, ...period }: Period & { name?: string }): Promise<void> {
  const { request } = await cli.connect();
  const suggestion = await cli.progress("Reading the agent's calls", () =>
    request<Suggestion>("GET", path`/v1/agents/${agent}/suggested-role`, { query: period }),
  );
  if (suggestion.calls === 0)
    throw new Failure(`No call that ${agent} was allowed is on record, so there is nothing to draw from.`);
  suggestion.role.name = name ?? suggestion.role.name;
  cli.show(suggestion, () => cli.write(yamlOf(suggestion, agent)));
}
