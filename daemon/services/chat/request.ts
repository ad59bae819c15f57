/** Reads an OpenAI chat request as a turn. Whatever Writ has no use for is ignored. */

import Type, { type Static, type TSchema } from "typebox";
import type { TurnRequest } from "../../../actors/events.ts";
import { type Message, type Part, textPart } from "../../../actors/model-port.ts";
import { JsonObject } from "../../../actors/records.ts";
import { invalid } from "../../errors.ts";
import { checkUserSchema } from "../../validation.ts";
import { decodeImage, type Image } from "../artifacts/attachments.ts";

/** Clients send `null` for a field that they leave unset. */
const Unset = <Schema extends TSchema>(schema: Schema) => Type.Optional(Type.Union([schema, Type.Null()]));

const ContentPart = Type.Object({
  type: Type.String(),
  text: Unset(Type.String()),
  refusal: Unset(Type.String()),
  image_url: Unset(Type.Union([Type.Object({ url: Type.String() }), Type.String()])),
});

const ChatMessage = Type.Object({
  role: Type.Enum(["system", "developer", "user", "assistant", "tool", "function"]),
  content: Unset(Type.Union([Type.String(), Type.Array(ContentPart)])),
  tool_calls: Unset(Type.Array(JsonObject)),
  function_call: Unset(JsonObject),
});
type ChatMessage = Static<typeof ChatMessage>;

export const ChatRequest = Type.Object({
  model: Type.String({ description: "An agent's name or id" }),
  messages: Type.Array(ChatMessage, { minItems: 1 }),
  stream: Unset(Type.Boolean()),
  stream_options: Unset(Type.Object({ include_usage: Unset(Type.Boolean()) })),
  response_format: Unset(
    Type.Object({
      type: Type.Enum(["text", "json_object", "json_schema"]),
      json_schema: Unset(Type.Object({ schema: Unset(JsonObject) })),
    }),
  ),
  metadata: Unset(JsonObject),
});
export type ChatRequest = Static<typeof ChatRequest>;

const INSTRUCTIONS = "Instructions from the chat application:";
const TOOL_RESULT = "The chat application reports this result from a tool of its own:";

/** Only the profile speaks as the system, and only Writ's tools give results. A client's are shown as what they are. */
const LABELS: Partial<Record<ChatMessage["role"], string>> = {
  system: INSTRUCTIONS,
  developer: INSTRUCTIONS,
  tool: TOOL_RESULT,
  function: TOOL_RESULT,
};

const isBlank = (part: Part) => part.type === "text" && part.text.trim() === "";

/** Adds the bytes of each image to `images`. */
function partsOf({ content }: ChatMessage, path: string, images: Image[]): Part[] {
  const parts: Part[] = typeof content === "string" ? [textPart(content)] : [];
  for (const [position, part] of Array.isArray(content) ? content.entries() : []) {
    const at = `${path}.content[${position}]`;
    const words = part.text ?? part.refusal;
    const url = typeof part.image_url === "string" ? part.image_url : part.image_url?.url;
    if (url !== undefined) {
      const image = decodeImage(`${at}.image_url.url`, url);
      images.push(image);
      parts.push(image.part);
    } else if (typeof words === "string") parts.push(textPart(words));
    else throw invalid(at, "must hold text or an image_url; Writ takes no audio or files in a chat");
  }
  return parts.filter((part) => !isBlank(part));
}

function readMessage(message: ChatMessage, path: string, images: Image[]): Message | undefined {
  const parts = partsOf(message, path, images);
  if (message.role !== "assistant") {
    const label = LABELS[message.role];
    return parts.length === 0 ? undefined : { role: "user", content: label ? [textPart(label), ...parts] : parts };
  }
  const calls = message.tool_calls ?? (message.function_call ? [message.function_call] : []);
  const asked = calls.map((call) => `(Asked the chat application to run ${JSON.stringify(call.function ?? call)})`);
  const lines = [...parts.map((part) => (part.type === "text" ? part.text : "[image]")), ...asked];
  return lines.length === 0 ? undefined : { role: "assistant", text: lines.join("\n"), calls: [] };
}

/** A thread that Writ keeps already holds all up to its last reply, so only what the user has said since is new. */
function continuation(messages: ChatMessage[], images: Image[]): Pick<TurnRequest, "input"> {
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const input: Part[][] = [];
  for (const [position, message] of messages.entries()) {
    if (position > lastReply && message.role === "user") input.push(partsOf(message, `messages[${position}]`, images));
  }
  if (input.flat().length === 0) throw invalid("messages", "must end with a user's message that is not empty");
  return { input: input.flat() };
}

function conversation(messages: ChatMessage[], images: Image[]) {
  const history: Message[] = [];
  for (const [position, given] of messages.entries()) {
    const message = readMessage(given, `messages[${position}]`, images);
    if (message) history.push(message);
  }
  const last = history.at(-1);
  if (last === undefined) throw invalid("messages", "are all empty");
  if (last.role === "assistant") return { history, input: [textPart("Continue.")] };
  return { history: history.slice(0, -1), input: last.content };
}

function outputSchemaOf({ response_format: format }: ChatRequest, profileHasSchema: boolean) {
  if (format?.type === "json_object") return profileHasSchema ? undefined : { type: "object" };
  if (format?.type !== "json_schema") return undefined;
  const path = "response_format.json_schema.schema";
  const schema = format.json_schema?.schema;
  if (!schema) throw invalid(path, "is required");
  checkUserSchema(path, schema);
  return schema;
}

export function turnRequestOf(
  body: ChatRequest,
  context: { hasThread: boolean; profileHasSchema: boolean },
): { request: TurnRequest; images: Image[] } {
  const outputSchema = outputSchemaOf(body, context.profileHasSchema);
  const images: Image[] = [];
  const said = (context.hasThread ? continuation : conversation)(body.messages, images);
  return { request: { trigger: "chat", ...said, outputSchema, metadata: body.metadata ?? undefined }, images };
}
