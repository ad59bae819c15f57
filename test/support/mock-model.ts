/**
 * A model provider on loopback that speaks all three wire APIs and refuses whatever a real one would.
 *
 *     const mock = await startMockModel(inOrder({ calls: [{ name: "memory__get", input: { key: "a" } }] }, "Done."));
 *     // Add a model with `baseUrl: mock.baseUrl`, and run a turn.
 *     assert.equal(mock.requests[1].results[0].text, "...");
 *     assert.deepEqual(mock.violations, []);
 */

import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { anthropic } from "./mock-model/anthropic.ts";
import { type Conversation, checkConversation, type Dialect, demand, sign } from "./mock-model/conversation.ts";
import { openaiChat } from "./mock-model/openai-chat.ts";
import { openaiResponses } from "./mock-model/openai-responses.ts";
import { retire } from "./retire.ts";

export interface MockRequest extends Conversation {
  api: Dialect["api"];
  /** The text of the latest user message. */
  text: string;
  /** The results that end the transcript. It is empty on a turn's first request. */
  results: Conversation["messages"];
  url: string;
  headers: IncomingMessage["headers"];
  body: any;
  /** Resolves once the response is over, whichever side ended it. */
  closed: Promise<void>;
}

interface Answer {
  /** A list is streamed as one delta for each item. */
  text?: string | string[];
  /** A string as `input` is sent as it is, so it may be broken JSON. */
  calls?: { name: string; input?: unknown; id?: string }[];
  /** It is signed, and refused if it comes back changed or after another prefix. */
  reasoning?: string;
  /** It is 10 in and 5 out by default, and `null` reports none. The input count includes the cached tokens. */
  usage?: { inputTokens: number; outputTokens: number; cachedInputTokens?: number } | null;
  /** Ends as if at the output cap. */
  truncated?: boolean;
  /** Halfway through the last call's arguments, or else after the text: drop the socket, fall silent or send an error. */
  fault?: "cut" | "stall" | "error";
}

export type MockReply =
  | string
  | Answer
  | { status: number; message?: string; code?: string; headers?: Record<string, string> }
  /** An object is sent as an event, and a string as it is. With `hold`, the response then stays open. */
  | { frames: (object | string)[]; hold?: boolean; headers?: Record<string, string> };

export type MockScript = (request: MockRequest) => MockReply | Promise<MockReply>;

const DIALECTS = [openaiChat, openaiResponses, anthropic];

/** Turns each line such as `call billing.refund {"amount":20}` into that call, then reports the results. */
export function followCallLines({ text, results }: MockRequest): MockReply {
  if (results.length > 0) return results.map((result) => `${result.name}: ${result.text}`).join("\n");
  const calls = [...text.matchAll(/^call ([^\s{]+) *(.*)$/gm)].map(([, name = "", input]) => ({
    name: name.replaceAll(".", "__"),
    input: input || {},
  }));
  return calls.length > 0 ? { calls } : `You said: ${text}`;
}

/** Gives each reply in turn, and the last one from then on. */
export function inOrder(...replies: (MockReply | MockScript)[]): MockScript {
  let position = 0;
  return (request) => {
    const reply = replies[Math.min(position++, replies.length - 1)]!;
    return typeof reply === "function" ? reply(request) : reply;
  };
}

function frameText(frame: any): string {
  if (typeof frame === "string") return frame;
  return `${frame.type ? `event: ${frame.type}\n` : ""}data: ${JSON.stringify(frame)}\n\n`;
}

function sendError(response: ServerResponse, dialect: Dialect, reply: Extract<MockReply, { status: number }>): void {
  const { status, message = `Mock error ${status}`, code, headers } = reply;
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(JSON.stringify(dialect.error(message, code ?? (status < 500 ? "invalid_request_error" : "api_error"))));
}

let callCount = 0;

function sendAnswer(response: ServerResponse, dialect: Dialect, request: MockRequest, answer: Answer): void {
  const calls = (answer.calls ?? []).map(({ name, input = {}, id }) => {
    const json = typeof input === "string" ? input : JSON.stringify(input);
    const middle = Math.ceil(json.length / 2);
    const pieces = [json.slice(0, middle), json.slice(middle)];
    return { id: id ?? `call${String(++callCount).padStart(5, "0")}`, name, pieces };
  });
  const { reasoning, usage = { inputTokens: 10, outputTokens: 5 }, fault } = answer;
  const { frames, faultAt } = dialect.stream(request.body, {
    text: [answer.text ?? []].flat(),
    calls,
    reasoning:
      reasoning === undefined
        ? undefined
        : { text: reasoning, signature: sign(request, request.messages.length, reasoning) },
    usage: usage && { cachedInputTokens: 0, ...usage },
    truncated: answer.truncated ?? false,
  });
  const text = (fault === undefined ? frames : frames.slice(0, faultAt)).map(frameText).join("");
  if (fault === undefined) response.end(text);
  else if (fault === "error") response.end(text + frameText(dialect.streamError("The server is overloaded")));
  else response.write(text, () => fault === "cut" && response.destroy());
}

function sendReply(response: ServerResponse, dialect: Dialect, request: MockRequest, reply: MockReply): void {
  if (typeof reply === "string") return sendReply(response, dialect, request, { text: reply });
  if ("status" in reply) return sendError(response, dialect, reply);
  response.writeHead(200, { "content-type": "text/event-stream", ...("frames" in reply && reply.headers) });
  if (!("frames" in reply)) return sendAnswer(response, dialect, request, reply);
  response.flushHeaders();
  for (const frame of reply.frames) response.write(frameText(frame));
  if (!reply.hold) response.end();
}

async function readRequest(incoming: IncomingMessage, dialect: Dialect, closed: Promise<void>): Promise<MockRequest> {
  const { headers, url = "" } = incoming;
  const body = JSON.parse(await readText(incoming), (_key, value) => {
    demand(typeof value !== "string" || value.isWellFormed(), "A string holds half of a surrogate pair");
    return value;
  });
  demand(headers["content-type"] === "application/json", "The content type must be application/json");
  demand(body.stream === true, "This provider only streams");
  const conversation = dialect.read(body, headers);
  checkConversation(conversation);
  const { messages } = conversation;
  const text = messages.findLast(({ role }) => role === "user")?.text ?? "";
  const results = messages.slice(messages.findLastIndex(({ role }) => role !== "tool") + 1);
  return { ...conversation, api: dialect.api, text, results, url, headers, body, closed };
}

export async function startMockModel(script: MockScript = followCallLines) {
  const arrivals = new EventEmitter().setMaxListeners(0);

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const dialect = DIALECTS.find(({ path }) => incoming.url?.split("?")[0] === `/v1${path}`);
    const closed = new Promise<void>((resolve) => response.once("close", resolve));
    try {
      demand(dialect && incoming.method === "POST", `There is no route ${incoming.method} ${incoming.url}`);
      const request = await readRequest(incoming, dialect, closed);
      mock.requests.push(request);
      arrivals.emit("request");
      sendReply(response, dialect, request, await mock.script(request));
    } catch (error) {
      // A client that was killed halfway through its request broke no rule.
      if (incoming.errored) return;
      const { message } = error as Error;
      mock.violations.push(message);
      sendError(response, dialect ?? openaiChat, { status: 400, message });
    }
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => void serve(incoming, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const mock = {
    baseUrl: `http://${host}/v1`,
    /** For a connection's `hosts`. */
    host,
    /** Assign to it to change the replies. */
    script,
    /** Those that were accepted. */
    requests: [] as MockRequest[],
    /** Why each of the others was answered with a 400. An error thrown by the script lands here too. */
    violations: [] as string[],
    /** Waits for a request, counting from 0. */
    request: async (position: number): Promise<MockRequest> => {
      while (mock.requests.length <= position) await once(arrivals, "request");
      return mock.requests[position]!;
    },
    close: async (): Promise<void> => retire(server),
  };
  return mock;
}

export type MockModel = Awaited<ReturnType<typeof startMockModel>>;
