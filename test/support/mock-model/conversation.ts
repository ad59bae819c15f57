/** A request as it reads in any wire API, and the rules that every provider holds it to. */

import { hash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

interface Reasoning {
  text: string;
  signature: string;
}

export interface MockMessage {
  role: "user" | "assistant" | "tool";
  text: string;
  /** As data URLs. */
  images: string[];
  calls: { id: string; name: string; input: any }[];
  reasoning?: Reasoning;
  /** On a tool message, the id and name of the call that it answers. */
  id?: string;
  name?: string;
}

export interface Conversation {
  model: string;
  system: string;
  messages: MockMessage[];
  tools: { name: string; description: string; input: any }[];
  maxOutputTokens: number | undefined;
}

interface Output {
  text: string[];
  calls: { id: string; name: string; pieces: string[] }[];
  reasoning: Reasoning | undefined;
  usage: { inputTokens: number; outputTokens: number; cachedInputTokens: number } | null;
  truncated: boolean;
}

export interface Dialect {
  api: "openai-chat" | "openai-responses" | "anthropic";
  path: string;
  /** Throws at whatever this provider alone would refuse. */
  read(body: any, headers: IncomingHttpHeaders): Conversation;
  /** `faultAt` counts the frames up to the middle of the last call's arguments, or else to the end of the text. */
  stream(body: any, output: Output): { frames: (object | string)[]; faultAt: number };
  error(message: string, code: string): object;
  streamError(message: string): object;
}

const TOOL_NAME = /^[A-Za-z_][A-Za-z0-9_-]{0,63}$/;
const IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+=*$/;

export function demand(condition: unknown, rule: string): asserts condition {
  if (!condition) throw new Error(rule);
}

export function onlyFields(object: object, known: string): void {
  const names = known.split(/\s+/);
  for (const name of Object.keys(object)) demand(names.includes(name), `Unknown field: ${name}`);
}

export function message(role: MockMessage["role"], fields: Partial<MockMessage> = {}): MockMessage {
  return { role, text: "", images: [], calls: [], ...fields };
}

/** Reads content that is a string, or parts that `readPart` turns into `{ text }` or `{ image }`. */
export function readContent(content: any, readPart: (part: any) => { text?: string; image?: string } | undefined) {
  if (typeof content === "string") return { text: content, images: [] };
  demand(Array.isArray(content) && content.length > 0, "Content must be a string or a list that is not empty");
  const parts = content.map((part) => {
    const read = readPart(part);
    demand(read, `A part of type ${part.type} is not allowed here`);
    return read;
  });
  return {
    text: parts.flatMap((part) => part.text ?? []).join("\n\n"),
    images: parts.flatMap((part) => part.image ?? []),
  };
}

/** Binds reasoning to the model, the prompt, the tools and the first `count` messages. */
export function sign({ model, system, tools, messages }: Conversation, count: number, reasoning: string): string {
  return hash("sha256", JSON.stringify([model, system, tools, messages.slice(0, count), reasoning]), "base64");
}

function checkTools(tools: Conversation["tools"]): void {
  demand(tools.length <= 128, "There are more than 128 tools");
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, "Tool names must be unique");
  for (const { name, input } of tools) {
    demand(TOOL_NAME.test(name), `The tool name ${name} is illegal`);
    demand(input?.type === "object" && input.properties, `The schema of ${name} must be an object with properties`);
    for (const keyword of ["oneOf", "anyOf", "allOf", "not", "enum"]) {
      demand(!(keyword in input), `The schema of ${name} has ${keyword} at its top level`);
    }
    JSON.stringify(input, (_key, value) => {
      demand(value?.type !== "array" || value.items, `The schema of ${name} has an array with no items`);
      return value;
    });
  }
}

/** It also gives each tool message the name of its call. */
export function checkConversation(conversation: Conversation): void {
  const { model, messages, tools } = conversation;
  demand(typeof model === "string" && model !== "", "A model is required");
  demand(messages[0]?.role === "user", "The first message must be a user's");
  demand(messages.at(-1)?.role !== "assistant", "The last message must not be the assistant's");
  checkTools(tools);
  const seenIds = new Set<string>();
  const open = new Map<string | undefined, string>();
  for (const [position, each] of messages.entries()) {
    for (const image of each.images) demand(IMAGE.test(image), "An image is malformed or of an unknown type");
    if (each.role === "tool") {
      each.name = open.get(each.id);
      demand(open.delete(each.id), `The result ${each.id} answers no open call`);
      continue;
    }
    demand(open.size === 0, `The call ${[...open.keys()].join(", ")} has no result in the very next messages`);
    demand(each.text.trim() !== "" || each.images.length + each.calls.length > 0, `Message ${position} is empty`);
    if (each.reasoning) {
      const expected = sign(conversation, position, each.reasoning.text);
      demand(each.reasoning.signature === expected, `Invalid signature on the reasoning of message ${position}`);
    }
    for (const { id, name, input } of each.calls) {
      demand(id && !seenIds.has(id), `The call id "${id}" is missing or repeated`);
      demand(TOOL_NAME.test(name), `The call name ${name} is illegal`);
      demand(input?.constructor === Object, `The arguments of ${id} are not an object`);
      seenIds.add(id);
      open.set(id, name);
    }
  }
  demand(open.size === 0, `The call ${[...open.keys()].join(", ")} has no result`);
}
