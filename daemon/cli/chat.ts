/** A conversation at the terminal: replies stream in, and waits are answered where they come up. */

import { hasEnded } from "../../actors/turn-status.ts";
import { type AgentClient, ApiError, type Delta, type Event, type Turn, type Wait } from "../client/index.ts";
import type { ResolveBody } from "../services/waits/routes.ts";
import type { Cli } from "./cli.ts";
import { callText, commandLine } from "./describe.ts";
import { openPrompt, type Prompt } from "./prompt.ts";
import { oneLine, shellWord } from "./safe-text.ts";
import { createTrace, explainStop, isParked, lastSeq, watch } from "./watch.ts";

export interface ThreadOptions {
  thread?: string;
  subject?: string;
}

interface Session {
  cli: Cli;
  agent: AgentClient;
  threadId: string;
  prompt: Prompt;
  /** The last event that was shown. */
  seq: number;
  /** The turn that Ctrl-C would cancel. */
  turnId?: string;
}

/** Writes replies as they come. Deltas may be lost or belong to an attempt that fails, so the event has the last word. */
function createView(session: Session): (event: Event | Delta) => void {
  const { cli } = session;
  const trace = createTrace(cli);
  let streamed = "";
  return (event) => {
    if (event.type === "delta") {
      streamed += event.data.text;
      return cli.write(event.data.text);
    }
    session.seq = event.seq;
    if (event.type === "model.responded" || event.type === "model.failed" || event.type === "turn.stopping") {
      const text = event.type === "model.responded" ? event.data.text : streamed;
      if (text !== "" || streamed !== "")
        cli.print(text.startsWith(streamed) ? text.slice(streamed.length) : `\n${text}`);
      streamed = "";
    }
    trace(event);
  };
}

async function askApproval({ cli, prompt }: Session, wait: Wait): Promise<ResolveBody | undefined> {
  cli.print(`? ${callText(wait)}\n  ${oneLine(wait.message)}`, "yellow");
  while (true) {
    const line = await prompt.ask("  Approve? [y/n] ", { fresh: true });
    if (line === undefined) return undefined;
    if (/^y(es)?$/i.test(line.trim())) return { decision: "approve" };
    const [refusal, reason] = /^no?(?:[\s,:]+(.*))?$/i.exec(line.trim()) ?? [];
    if (refusal) return { decision: "deny", reason: reason || undefined };
    cli.print("  Type y to approve, or n and perhaps a reason to deny.");
  }
}

async function askResult({ cli, prompt }: Session, wait: Wait): Promise<ResolveBody | undefined> {
  cli.print(`? ${wait.tool === "tool:builtin:wait.ask" ? oneLine(wait.message) : callText(wait)}`, "yellow");
  const result = await prompt.ask("  Answer: ", { fresh: true });
  return result === undefined ? undefined : { result };
}

/** Someone else may have answered while the question was on the screen. */
async function resolve({ cli, agent }: Session, wait: Wait, answer: ResolveBody): Promise<string> {
  await agent.waits.resolve(wait.id, answer).catch((error: unknown) => {
    if (!(error instanceof ApiError && error.code === "wait_closed")) throw error;
    cli.note(error.message, "yellow");
  });
  return wait.turnId;
}

/** Sees a turn through to its end, or to a wait that nobody here will answer. */
async function converse(session: Session, start: () => Promise<string>): Promise<Turn> {
  const { cli, agent, threadId } = session;
  const see = createView(session);
  let step = start;
  while (true) {
    const begin = async () => (session.turnId = await step());
    const turn = await watch(cli, { agent, threadId, after: session.seq, see, begin, until: isParked });
    const wait = turn.waits.find(({ kind }) => kind === "approval" || kind === "result");
    const answer = wait && (await (wait.kind === "approval" ? askApproval : askResult)(session, wait));
    if (!wait || !answer) {
      explainStop(cli, turn);
      return turn;
    }
    step = () => resolve(session, wait, answer);
  }
}

async function talk(session: Session): Promise<void> {
  const { cli, agent, threadId, prompt } = session;
  const [latest] = (await agent.turns.page({ threadId, limit: 1 })).data;
  if (latest && !hasEnded(latest) && !hasEnded(await converse(session, async () => latest.id))) return;
  for (let line = await prompt.ask("> "); line !== undefined; line = await prompt.ask("> ")) {
    const input = line.trim();
    if (input === "") continue;
    const turn = await converse(session, async () => (await agent.turns.start({ input, threadId })).id);
    cli.exitCode = turn.status === "failed" ? 1 : 0;
    if (!hasEnded(turn)) return;
  }
}

export async function chat(cli: Cli, name: string, { thread, subject }: ThreadOptions): Promise<void> {
  const agent = (await cli.connect()).agent(name);
  const threadId = thread ?? (await agent.threads.create({ subject })).id;
  const seq = await lastSeq(agent, threadId);
  const prompt = openPrompt(cli, () => {
    if (session.turnId) agent.turns.cancel(session.turnId, { reason: "Interrupted at the terminal" }).catch(() => {});
  });
  const session: Session = { cli, agent, threadId, prompt, seq };
  cli.note(`Talking with ${name}. Ctrl-C cancels a turn, and Ctrl-D leaves.`, "dim");
  try {
    await talk(session);
  } finally {
    prompt.close();
    if (session.seq > 0)
      cli.note(`To go on: ${commandLine(cli, `chat ${shellWord(name)} --thread ${threadId}`)}`, "dim");
  }
}
