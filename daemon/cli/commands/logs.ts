import type { Client, PlacedEvent, Turn } from "../../client/index.ts";
import { type Cli, examples, type Register, wholeNumber } from "../cli.ts";
import { eventText } from "../describe.ts";
import { Failure } from "../failure.ts";
import { createNames } from "../names.ts";
import { oneLine } from "../safe-text.ts";

interface LogOptions {
  follow?: boolean;
  thread?: string;
  turns: number;
}

type Show = (event: PlacedEvent) => Promise<void>;

function createShow(cli: Cli, client: Client): Show {
  const nameOf = createNames(client);
  return async (event) => {
    if (cli.options.json) return cli.print(JSON.stringify(event));
    const place = `${event.at.replace(/\.\d+/, "")} ${oneLine(await nameOf("agents", event.agentId))} ${event.turnId}`;
    const isBad = event.type.endsWith(".failed") || (event.type === "tool.returned" && event.data.status !== "ok");
    cli.print(`${place} ${event.type.padEnd(15)} ${eventText(event)}`.trimEnd(), isBad ? "red" : undefined);
  };
}

/** Shows the latest turns, oldest first. Gives the last `seq` that it showed of each, by the turn's id. */
async function showPast(client: Client, name: string | undefined, options: LogOptions, show: Show) {
  const latest: Turn[] = [];
  const query = { limit: Math.min(options.turns, 1000), threadId: options.thread };
  for await (const turn of options.turns === 0
    ? []
    : (name === undefined ? client : client.agent(name)).turns.each(query)) {
    if (latest.unshift(turn) === options.turns) break;
  }
  const shown = new Map<string, number>();
  for (const { id, agentId, threadId } of latest) {
    for await (const event of client.agent(agentId).turns.events(id).each()) {
      await show({ agentId, threadId, ...event });
      shown.set(id, event.seq);
    }
  }
  return shown;
}

async function follow(cli: Cli, client: Client, name: string | undefined, options: LogOptions, show: Show) {
  const stop = new AbortController();
  const stopListening = cli.onSignal("SIGINT", () => stop.abort());
  // The past is read once the stream is open, so that no event falls between the two.
  let past: ReturnType<typeof showPast> | undefined;
  function onOpen(): void {
    if (past) return cli.note("Following again. What happened meanwhile is not shown.", "yellow");
    past = showPast(client, name, options, show);
    past.then(() => cli.note("Following. Ctrl-C stops.", "dim")).catch((error: unknown) => stop.abort(error));
  }
  const onLost = () => cli.note("The daemon is out of reach. Trying again.", "yellow");
  try {
    for await (const event of client.follow({ agent: name, signal: stop.signal, onOpen, onLost })) {
      const isNew = event.seq > ((await past)?.get(event.turnId) ?? 0);
      if (isNew && event.threadId === (options.thread ?? event.threadId)) await show(event);
    }
  } catch (error) {
    if (!(error instanceof Error && error.name === "AbortError")) throw error;
  } finally {
    stopListening();
  }
}

export const registerLogs: Register = (program, cli) => {
  program
    .command("logs")
    .description("show the events of the latest turns")
    .argument("[agent]", "only this agent's")
    .option("-f, --follow", "stay, and show events as they happen")
    .option("-n, --turns <count>", "how many turns to go back", wholeNumber, 10)
    .option("--thread <id>", "only this thread of the agent")
    .addHelpText("after", examples("writ logs -f", "writ logs support -n 100 --json    # one event a line"))
    .action(async (name: string | undefined, options: LogOptions) => {
      if (options.thread !== undefined && name === undefined) throw new Failure("--thread needs the agent's name too.");
      const client = await cli.connect();
      const show = createShow(cli, client);
      if (options.follow) return follow(cli, client, name, options, show);
      if ((await showPast(client, name, options, show)).size === 0) cli.note("There are no turns to show.");
    });
};
