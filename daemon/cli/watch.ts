/** Shows a turn as it happens. `run`, `chat` and the commands that answer a wait all watch in this way. */

import { hasEnded } from "../../actors/turn-status.ts";
import { shortName } from "../../policy/tool-names.ts";
import { mayPass } from "../client/http.ts";
import type { AgentClient, Delta, Event, Turn } from "../client/index.ts";
import type { Cli } from "./cli.ts";
import { brief, callText, commandLine, VERDICTS, waitLines } from "./describe.ts";
import { oneLine, shellWord } from "./safe-text.ts";

/** A sleep this short is sat through, where a longer wait hands the terminal back. */
const SHORT_WAIT_MS = 60_000;

/** Nothing will move it soon, unless someone answers. */
export function isParked({ status, waits, blockedBy }: Turn): boolean {
  const isLong = ({ kind, expiresAt }: Turn["waits"][number]) =>
    kind !== "timer" || Date.parse(expiresAt ?? "") - Date.now() > SHORT_WAIT_MS;
  return blockedBy !== undefined || (status === "waiting" && waits.some(isLong));
}

export async function lastSeq(agent: AgentClient, threadId: string): Promise<number> {
  return (await agent.threads.events(threadId).page({ order: "desc", limit: 1 })).data[0]?.seq ?? 0;
}

interface Watching {
  agent: AgentClient;
  threadId: string;
  /** Where the events that are not to be shown end. */
  after: number;
  see(event: Event | Delta): void;
  /** Runs once the stream is open, so that none of a reply is missed. It gives the id of the turn to watch. */
  begin(): Promise<string>;
  /** Whether to stop before the turn has ended. */
  until(turn: Turn): boolean;
}

/** Its turn would otherwise sit there with no word of why. A key that may not read the agent goes without. */
async function noteIfHeld(cli: Cli, { path }: AgentClient): Promise<void> {
  const client = await cli.connect();
  const agent = await client.request<{ name: string; status: string }>("GET", path).catch(() => undefined);
  if (agent?.status !== "held") return;
  const resume = commandLine(cli, `resume ${shellWord(agent.name)}`);
  cli.note(oneLine(`${agent.name} is held after a restore, so nothing runs until: ${resume}`), "yellow");
}

/** Gives the turn once it has ended or `until` holds, having shown every event up to then exactly once. */
export async function watch(cli: Cli, { agent, threadId, after, see, begin, until }: Watching): Promise<Turn> {
  const stop = new AbortController();
  let seq = after;
  let wake = () => {};
  async function stream(): Promise<void> {
    const onLost = () => cli.note("The daemon is out of reach. Trying again.", "yellow");
    for await (const event of agent.threads.follow(threadId, {
      after,
      signal: stop.signal,
      onOpen: () => wake(),
      onLost,
    })) {
      if (stop.signal.aborted) return;
      see(event);
      if (event.type === "delta") continue;
      seq = event.seq;
      wake();
    }
  }
  const nextChange = () => new Promise<void>((resolve) => (wake = resolve));
  const opened = nextChange();
  const streaming = stream();
  let turn: Turn | undefined;
  try {
    await Promise.race([opened, streaming]);
    const turnId = await begin();
    await noteIfHeld(cli, agent);
    while (true) {
      const changed = nextChange();
      // The stream sits out a restart, and wakes this loop when it opens again.
      turn = await agent.turns
        .get(turnId, { wait: true })
        .catch((error: unknown) => (mayPass(error) ? undefined : Promise.reject(error)));
      if (turn && (hasEnded(turn) || until(turn))) break;
      await Promise.race([changed, streaming]);
    }
  } finally {
    stop.abort();
  }
  for await (const event of agent.threads.events(threadId).each({ after: seq })) see(event);
  return turn;
}

/** Notes each call with its verdict, and then its result. */
export function createTrace(cli: Cli): (event: Event | Delta) => void {
  const refused = new Set<string>();
  return ({ type, data }) => {
    if (type === "tool.called") {
      const { verdict, reason, invalid } = data.decision;
      cli.note(`→ ${brief(callText(data))}`, "bold");
      if (verdict !== "ask")
        cli.note(`  ${invalid ? "invalid" : VERDICTS[verdict].word}: ${oneLine(reason)}`, VERDICTS[verdict].style);
      if (verdict === "deny" || verdict === "block") refused.add(data.callId);
    } else if (type === "tool.returned" && !refused.delete(data.callId)) {
      cli.note(
        `← ${brief(shortName(data.tool))} ${data.status}: ${brief(data.output)}`,
        data.status === "ok" ? "dim" : "red",
      );
    } else if (type === "model.failed") cli.note(`The model failed: ${brief(data.message)}`, "yellow");
    else if (type === "thread.compacted") cli.note("The start of the thread was summarised.", "dim");
  };
}

/** The trace of one turn, with whatever the model says between its calls. Under `--json` it shows nothing. */
export function traceOf(cli: Cli, turnId: () => string | undefined): (event: Event | Delta) => void {
  const trace = createTrace(cli);
  return (event) => {
    if (cli.options.json || event.turnId !== (turnId() ?? event.turnId)) return;
    if (event.type === "model.responded" && event.data.calls.length > 0 && event.data.text.trim() !== "") {
      cli.note(event.data.text.trim(), "dim");
    }
    trace(event);
  };
}

/** Says why a turn has no output, or not all of it: it failed, was cancelled, is held up or was cut off. */
export function explainStop(cli: Cli, turn: Turn): void {
  if (turn.error) cli.note(`writ: The turn failed (${turn.error.code}): ${oneLine(turn.error.message)}`, "red");
  if (turn.status === "cancelled") cli.note("writ: The turn was cancelled.", "red");
  if (turn.truncated) cli.note("writ: The reply was cut off. Raise the model's maxOutputTokens.", "yellow");
  if (turn.blockedBy)
    cli.print(`${turn.id} is queued behind a turn that is waiting. See \`${commandLine(cli, "waits")}\`.`);
  for (const wait of turn.waits) cli.print(waitLines(cli, wait).join("\n"), "yellow");
}

export function showOutcome(cli: Cli, turn: Turn): void {
  cli.show(turn, () => {
    if (turn.status === "completed") cli.print(turn.output ?? "");
    explainStop(cli, turn);
  });
}
