import { Document, visit } from "yaml";
import { shortName } from "../../../../policy/tool-names.ts";
import { path } from "../../../client/http.ts";
import { escapeVariables } from "../../../files/variables.ts";
import type { Suggestion } from "../../../services/analysis/suggest.ts";
import type { Cli } from "../../cli.ts";
import { Failure } from "../../failure.ts";
import { oneLine } from "../../safe-text.ts";
import type { Period } from "./period.ts";
import { counted } from "./words.ts";

function yamlOf({ role, calls, wider }: Suggestion, agent: string): string {
  const document = new Document(escapeVariables({ roles: [role] }));
  visit(document, {
    Map(_key, node) {
      node.flow = node.has("op");
    },
    // Models wrote these values. Printing escapes some characters, and only in double quotes does an escape read back.
    Scalar(_key, node) {
      if (typeof node.value === "string" && /[^ -~]/.test(node.value)) node.type = "QUOTE_DOUBLE";
    },
  });
  const comments = [
    `Drawn from ${counted(calls, "call")} by ${agent}. Apply it, then make it the only role in the profile's roleIds.`,
    ...(wider.length > 0
      ? [`It allows more than the agent's roles do now of: ${wider.map(shortName).join(", ")}`]
      : []),
  ];
  document.commentBefore = comments.map((comment) => ` ${oneLine(comment)}`).join("\n");
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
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
