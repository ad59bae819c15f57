/** Events, waits and conditions in a line of words. */

import type { Condition } from "../../policy/schemas.ts";
import { shortName } from "../../policy/tool-names.ts";
import { counted } from "../amounts.ts";
import type { Event, Wait } from "../client/index.ts";
import type { Cli } from "./cli.ts";
import type { Style } from "./output.ts";
import { exactJson, oneLine, shellWord } from "./safe-text.ts";

const BRIEF = 300;

export const VERDICTS = {
  allow: { word: "allowed", style: "green" },
  ask: { word: "needs approval", style: "yellow" },
  block: { word: "blocked", style: "red" },
  deny: { word: "denied", style: "red" },
} as const satisfies Record<string, { word: string; style: Style }>;

export const brief = (value: unknown, length = BRIEF) =>
  oneLine(typeof value === "string" ? value : (JSON.stringify(value) ?? ""), length);

/** The input is never cut short, since someone may approve what they read here. */
export const callText = ({ tool, input }: { tool: string; input: unknown }) =>
  oneLine(`${shortName(tool)} ${exactJson(input)}`);

/** No value is cut short, since what a change grants may lie at the end of a long list. */
export function conditionsText(where: Condition[]): string {
  return where.map(({ path, op, value, valueFrom }) => `${path} ${op} ${valueFrom ?? exactJson(value)}`).join(" and ");
}

/** Gives nothing for an event whose type says it all. */
export function eventText({ type, data }: Event): string {
  switch (type) {
    case "turn.queued": {
      const text = data.input.map((part) => (part.type === "text" ? part.text : `(${part.type})`)).join(" ");
      return `${data.trigger}: ${brief(text)}`;
    }
    case "model.responded":
      return brief(data.text) || counted(data.calls.length, "call");
    case "model.failed":
      return brief(data.message);
    case "output.rejected":
      return brief(data.problem);
    case "tool.called":
      return `${brief(callText(data))} [${data.decision.verdict}] ${brief(data.decision.reason)}`;
    case "tool.returned":
      return `${brief(shortName(data.tool))} ${data.status}: ${brief(data.output)}`;
    case "wait.opened":
      return `${data.waitId} ${data.kind} for ${brief(callText(data))}`;
    case "wait.resolved":
      return `${data.waitId} ${data.outcome} by ${brief(data.by)}`;
    case "turn.completed":
      return brief(data.output);
    case "turn.failed":
      return `${data.error.code}: ${brief(data.error.message)}`;
    case "turn.stopping":
    case "turn.cancelled":
      return `${brief(data.reason)} (by ${brief(data.by)})`;
    default:
      return "";
  }
}

/** A command that reaches the same daemon and workspace as this one did. */
export function commandLine({ options }: Cli, words: string): string {
  const flags = (["config", "data", "url", "workspace"] as const).flatMap((flag) => {
    const value = options[flag];
    return value === undefined ? [] : [`--${flag}`, shellWord(value)];
  });
  return ["writ", words, ...flags].join(" ");
}

/** What a wait is for, and the commands that end it. */
export function waitLines(cli: Cli, { id, kind, turnId, message, expiresAt, ...call }: Wait): string[] {
  const commands = {
    approval: [`approve ${id}`, `deny ${id}`],
    result: [`answer ${id} TEXT`],
    timer: [`cancel ${turnId}`],
    feed: [`cancel ${turnId}`],
  }[kind];
  const awaited = { approval: "approval of", result: "the result of", timer: "the end of", feed: "a message to" }[kind];
  const until = expiresAt === null ? "" : ` (until ${expiresAt.replace(/\.\d+/, "")})`;
  return [
    `Waiting for ${awaited} ${callText(call)}`,
    `  ${oneLine(message)}${until}`,
    ...commands.map((words) => `  ${commandLine(cli, words)}`),
  ];
}
