/** `builtin/script`: a stand-in for a model that makes the calls which its input spells out, and reports the results. */

import { newId } from "../../../actors/ids.ts";
import type { Message, ModelCall, ModelReply } from "../../../actors/model-port.ts";
import { textOf } from "../../../actors/transcript.ts";
import { parseArguments } from "./arguments.ts";

const CALL_LINE = /^call\s+([^\s{]+)(.*)$/is;

const USAGE_HINT =
  "This is builtin/script, which is not a language model. It runs each line of the form " +
  '`call NAMESPACE.TOOL {"field":"value"}`. Add a real model with `writ model add`.';

function callsIn(text: string): ModelCall[] {
  return text.split(/\r\n?|\n/).flatMap((line) => {
    const [, name, json = ""] = CALL_LINE.exec(line.trim()) ?? [];
    // Without a dot or arguments, the line is a sentence such as "Call me tomorrow".
    if (name === undefined || !(/\w(?:\.|__)\w/.test(name) || json.trim().startsWith("{"))) return [];
    return [{ callId: newId("call"), name, ...parseArguments(json.trim()) }];
  });
}

function report(messages: readonly Message[]): string {
  const replyAt = messages.findLastIndex((message) => message.role === "assistant");
  const reply = messages[replyAt];
  const calls = reply?.role === "assistant" ? reply.calls : [];
  const results = messages.slice(replyAt + 1).filter((message) => message.role === "tool");
  const lines = results.map(({ name, status, content }, position) => {
    const text = textOf(content);
    const labelled = text.toLowerCase().startsWith(`${status}:`) ? text.slice(status.length + 1).trimStart() : text;
    return `${calls[position]?.name ?? name}: ${status === "ok" ? `ok ${text}` : `${status}: ${labelled}`}`.trimEnd();
  });
  return lines.join("\n");
}

export function scriptReply(messages: readonly Message[]): ModelReply {
  const usage = { inputTokens: 0, outputTokens: 0 };
  const last = messages.at(-1);
  if (last?.role === "tool") return { text: report(messages), calls: [], usage };
  const calls = last?.role === "user" ? callsIn(textOf(last.content)) : [];
  return { text: calls.length === 0 ? USAGE_HINT : "", calls, usage };
}
