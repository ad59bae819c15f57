import { isRecord } from "../../../policy/json-value.ts";
import { didYouMean } from "../../../policy/problem.ts";
import { type Client, path } from "../../client/index.ts";
import type { AccessChange } from "../../control/policies.ts";
import { type Cli, examples, type Register, wholeNumber } from "../cli.ts";
import { brief } from "../describe.ts";
import { Failure } from "../failure.ts";
import { findKind, KINDS, type KindView, REFERENCES } from "../kinds.ts";
import { createNames } from "../names.ts";
import { accessLines } from "./policy/access-lines.ts";

interface GetOptions {
  agent?: string;
  limit?: number;
}

interface DeleteOptions {
  agent?: string;
  yes?: boolean;
  dryRun?: boolean;
}

type Item = Record<string, unknown>;

const CELL_LENGTH = 70;
/** Configuration is listed whole. History has no end, so only its latest part is. */
const HISTORY_ITEMS = 100;

/** Things that are one document, and not a list. */
const DOCUMENTS: Record<string, (client: Client, id: string | undefined, agent?: string) => Promise<unknown>> = {
  "signing-keys": (client) => client.signingKeys(),
  usage: (client, id, agent) => client.agent(needed(id ?? agent, "usage AGENT")).usage(),
  async receipt(client, id, agent) {
    const turnId = needed(id, "receipt TURN");
    return client.agent(agent ?? (await client.turns.get(turnId)).agentId).turns.receipt(turnId);
  },
};

const KIND_NAMES = [...KINDS.map(({ plural }) => plural), ...Object.keys(DOCUMENTS)];

function needed(argument: string | undefined, usage: string): string {
  if (argument === undefined) throw new Failure(`Say which: writ get ${usage}`);
  return argument;
}

function locate(client: Client, word: string, agent: string | undefined): { kind: KindView; base: string } {
  const kind = findKind(word);
  if (!kind)
    throw new Failure(
      `There is no kind "${word}"${didYouMean(word, KIND_NAMES)}. The kinds are ${KIND_NAMES.join(", ")}.`,
    );
  if (kind.scope === "agent" && agent === undefined)
    throw new Failure(`${kind.plural} belong to an agent. Add --agent NAME.`);
  if (kind.scope !== "agent" && kind.scope !== "either" && agent !== undefined) {
    throw new Failure(`${kind.plural} belong to the workspace. Leave out --agent.`);
  }
  return { kind, base: `${agent === undefined ? "/v1" : client.agent(agent).path}/${kind.plural}` };
}

function itemPath({ kind, base }: ReturnType<typeof locate>, idOrName: string): string {
  if (kind.listOnly) throw new Failure(`${kind.plural} can only be listed: writ get ${kind.plural}`);
  return base + path`/${idOrName}`;
}

async function cellOf(item: Item, column: string, nameOf: ReturnType<typeof createNames>): Promise<string> {
  const value = column.split(".").reduce<unknown>((part, field) => (isRecord(part) ? part[field] : undefined), item);
  const plural = REFERENCES[column];
  const texts = [value ?? []].flat().map(async (member) => {
    if (plural && typeof member === "string" && member !== "workspace") return nameOf(plural, member);
    return isRecord(member) && "tool" in member
      ? `${brief(member.tool)}${member.where ? " (conditional)" : ""}`
      : brief(member);
  });
  return (await Promise.all(texts)).join(", ");
}

async function list(cli: Cli, client: Client, { kind, base }: ReturnType<typeof locate>, given: number | undefined) {
  const limit = given ?? (kind.scope === "record" || kind.plural === "tools" ? Infinity : HISTORY_ITEMS);
  const items: Item[] = [];
  for await (const item of client.listing<Item>(base).each({ limit: Math.min(limit + 1, 1000) })) {
    if (items.push(item) > limit) break;
  }
  const hasMore = items.splice(limit).length > 0;
  if (cli.options.json) cli.printJson(items);
  else if (items.length === 0) cli.note(`There are no ${kind.plural}.`);
  else {
    const nameOf = createNames(client);
    const rows: string[][] = [];
    for (const item of items) {
      const [first = "", ...rest] = await Promise.all(kind.columns.map((column) => cellOf(item, column, nameOf)));
      rows.push([first, ...rest.map((cell) => brief(cell, CELL_LENGTH))]);
    }
    const headingOf = (column: string) => column.replace(/\..*|Id(?=s?$)|(?<=.)At$/, "").replace(/[A-Z]/g, " $&");
    cli.table(kind.columns.map(headingOf), rows);
  }
  if (hasMore) cli.note(`These are the first ${limit}. Raise --limit for more.`, "dim");
}

async function get(cli: Cli, word: string, idOrName: string | undefined, { agent, limit }: GetOptions) {
  const client = await cli.connect();
  if (Object.hasOwn(DOCUMENTS, word)) return cli.printJson(await DOCUMENTS[word]?.(client, idOrName, agent));
  const place = locate(client, word, agent);
  if (idOrName === undefined) return list(cli, client, place, limit);
  const item = await client.request("GET", itemPath(place, idOrName));
  if (cli.options.json) return cli.printJson(item);
  const { toYaml } = await import("../to-yaml.ts");
  cli.write(toYaml(item));
}

/** These take their whole history with them. */
const IRREPLACEABLE = ["agents", "workspaces"];

async function remove(cli: Cli, word: string, idOrName: string, { agent, yes, dryRun }: DeleteOptions) {
  const client = await cli.connect();
  const place = locate(client, word, agent);
  const { plural, singular, scope } = place.kind;
  const target = itemPath(place, idOrName);
  if (plural === "turns")
    throw new Failure("A turn goes only with its thread. Delete the thread, or use `writ cancel`.");
  if (dryRun && scope !== "record") throw new Failure(`--dry-run is for configuration, and not for ${plural}.`);
  const { access = [] } =
    scope === "record"
      ? await client.request<{ access: AccessChange[] }>("DELETE", target, { query: { dryRun: true } })
      : {};
  if (IRREPLACEABLE.includes(plural) && !yes && !dryRun) {
    throw new Failure(`This would erase all that the ${singular} ${idOrName} holds, for good. Add --yes to do it.`);
  }
  if (!dryRun) await cli.progress("Deleting", () => client.request("DELETE", target));
  cli.show({ kind: plural, name: idOrName, deleted: !dryRun, access }, () => {
    cli.print(`${dryRun ? "This would delete" : "Deleted"} the ${singular} ${idOrName}.`);
    if (access.length > 0) cli.print(accessLines(access).join("\n"));
  });
}

export const registerRecords: Register = (program, cli) => {
  program
    .command("get")
    .description("list things of one kind, or show one")
    .argument("<kind>", KIND_NAMES.join(", "))
    .argument("[name]", "a name or an id")
    .option("--agent <agent>", "whose threads, turns, schedules, memory and so on")
    .option("--limit <count>", `the most to list (default: all records, or ${HISTORY_ITEMS} of a history)`, wholeNumber)
    .addHelpText(
      "after",
      examples(
        "writ get agents",
        "writ get role eu-refunds",
        "writ get threads --agent support",
        "writ get receipt turn_0VbXk3Qe00h2Lm9TzAq1 > receipt.json",
      ),
    )
    .action((word: string, name: string | undefined, options: GetOptions) => get(cli, word, name, options));

  program
    .command("delete")
    .description("delete one thing")
    .argument("<kind>", "as for `writ get`")
    .argument("<name>", "a name or an id")
    .option("--agent <agent>", "whose thread, schedule, memory and so on")
    .option("--dry-run", "only show what agents would gain and lose")
    .option("-y, --yes", "needed for an agent or a workspace, whose history goes with it")
    .addHelpText("after", examples("writ delete role eu-refunds", "writ delete agent support --yes"))
    .action((word: string, name: string, options: object) => remove(cli, word, name, options));
};
