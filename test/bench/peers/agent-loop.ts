/** The loop that every peer runs, with each step wrapped in its own way. Peers do no policy or signing, and do not stream. */

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { jsonPoster } from "../workload/json-poster.ts";

const { MODEL_URL, PORT } = process.env;
const post = jsonPoster(new URL(MODEL_URL!).origin);
const parameters = { type: "object", properties: { order: { type: "string" } }, required: ["order"] };
const tools = [{ type: "function", function: { name: "orders__note", description: "Note an order", parameters } }];

export async function askModel(messages: object[]) {
  return (await post("/v1/chat/completions", { model: "plugin", messages, tools })).body.choices[0].message;
}

export async function runTool({ id, function: { arguments: input } }) {
  return { role: "tool", tool_call_id: id, content: JSON.stringify({ noted: JSON.parse(input).order }) };
}

type Step = (name: string, work: () => Promise<any>) => Promise<any>;

/** Adds the turn's messages, and gives the final text. */
export async function runLoop(messages: object[], input: string, step: Step): Promise<string> {
  messages.push({ role: "user", content: input });
  for (;;) {
    const reply = await step("model", () => askModel(messages));
    messages.push(reply);
    if (!reply.tool_calls) return reply.content;
    for (const call of reply.tool_calls) messages.push(await step("tool", () => runTool(call)));
  }
}

/** Serves the route that Restate's ingress would, for the peers that are libraries. */
export function serveTurns(runTurn: (threadId: string, input: string) => Promise<string>): void {
  const answer = async (request) =>
    JSON.stringify(await runTurn(request.url.split("/")[2], (await json(request)) as string));
  createServer(
    { keepAliveTimeout: 600_000 },
    (request, response) => void answer(request).then((text) => response.end(text)),
  ).listen(Number(PORT), "127.0.0.1");
}
