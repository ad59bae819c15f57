/**
 * The model of workload W, as a process of its own. It answers in OpenAI's chat format: a call, another call, then text.
 * The model's name picks the calls, and `slow` streams text for ten seconds.
 */

import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

const CALLS: Record<string, [name: string, input: object][]> = {
  builtin: [
    ["memory__set", { key: "order", value: "A1" }],
    ["memory__get", { key: "order" }],
  ],
  plugin: [
    ["orders__note", { order: "A1" }],
    ["orders__note", { order: "A2" }],
  ],
};
const USAGE = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };
const HEAD = { id: "chatcmpl-1", created: 0, model: "mock" };

const frame = (choices: object[], rest = {}) =>
  `data: ${JSON.stringify({ ...HEAD, object: "chat.completion.chunk", choices, ...rest })}\n\n`;
const deltaFrame = (delta: object, finish: string | null = null) => frame([{ index: 0, delta, finish_reason: finish }]);
const lastFrames = (finish: string) => `${deltaFrame({}, finish)}${frame([], { usage: USAGE })}data: [DONE]\n\n`;

function replyAt(call: [string, object] | undefined, step: number) {
  const toolCall = call && {
    id: `call_${step}`,
    type: "function",
    function: { name: call[0], arguments: JSON.stringify(call[1]) },
  };
  const message = toolCall
    ? { role: "assistant", content: null, tool_calls: [toolCall] }
    : { role: "assistant", content: "Done." };
  const finish = toolCall ? "tool_calls" : "stop";
  const choices = [{ index: 0, message, finish_reason: finish }];
  return {
    whole: JSON.stringify({ ...HEAD, object: "chat.completion", choices, usage: USAGE }),
    streamed:
      deltaFrame(toolCall ? { ...message, tool_calls: [{ index: 0, ...toolCall }] } : message) + lastFrames(finish),
  };
}

const REPLIES = Object.fromEntries(
  Object.entries(CALLS).map(([model, calls]) => [model, [0, 1, 2].map((step) => replyAt(calls[step], step))]),
);

function streamSlowly(response: ServerResponse): void {
  let left = 50;
  const timer = setInterval(() => {
    if (left-- > 0) response.write(deltaFrame({ content: "word " }));
    else response.end(lastFrames("stop"));
  }, 200);
  response.on("close", () => clearInterval(timer));
}

// The request is searched, not parsed, so that a long thread costs the mock next to nothing.
function answer(body: string, response: ServerResponse): void {
  const [, model] = /"model":"(\w+)"/.exec(body)!;
  const streams = body.includes('"stream":true');
  response.setHeader("content-type", streams ? "text/event-stream" : "application/json");
  if (model === "slow") return streamSlowly(response);
  const step = body.slice(body.lastIndexOf('"role":"user"')).split('"role":"tool"').length - 1;
  response.end(REPLIES[model][step][streams ? "streamed" : "whole"]);
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  let body = "";
  request.setEncoding("latin1");
  request.on("data", (text) => (body += text)).on("end", () => answer(body, response));
});
server.listen({ port: 0, host: "127.0.0.1", backlog: 8192 }, () =>
  process.send!((server.address() as AddressInfo).port),
);
process.on("disconnect", () => process.exit());
