/** Writes the neutral transcript in a wire API's form, so that no provider has a reason to refuse it. */

import type { Message, ModelCall, Part } from "../../../actors/model-port.ts";
import { sha256 } from "../../../policy/canonical-json.ts";
import { estimateTokens } from "./draft.ts";
import type { Opening } from "./opening.ts";
import { type WireApi, type WireCall, type WireInputs, type WirePart, wireJson } from "./wire-api.ts";

/** A reply with all that follows it up to the next one, on the wire. The first of a transcript has no reply. */
interface Round {
  prefixHash: string;
  messages: readonly Message[];
  json: string;
  /** Chained, so that it stands for the whole request up to here. */
  hash: string;
  callIds: string[];
  hasReasoning: boolean;
  hasImages: boolean;
  tokens: number;
}

export interface WireTranscript extends Pick<Round, "json" | "hash" | "hasReasoning" | "hasImages" | "tokens"> {
  hasCalls: boolean;
}

export interface Writing {
  api: WireApi;
  opening: Opening;
  /** Base64 by digest. An image that is missing here becomes a note. */
  images: ReadonlyMap<string, string>;
  withoutReasoning: boolean;
}

const TOKENS_PER_IMAGE = 1600;
const IMAGE_NOTE: WirePart = { type: "text", text: "(An image was here, but it could not be shown to you.)" };

/** By a round's last message. A thread's earlier rounds are then written and hashed once, and not on every call. */
const rounds = new WeakMap<Message, Round>();

function legalName(name: string): string {
  return name
    .replaceAll(".", "__")
    .replace(/[^\w-]/g, "_")
    .replace(/^(?![A-Za-z_])/, "_")
    .slice(0, 64);
}

/** The provider's own id if it can be sent back. Otherwise one of nine letters and digits, which suits them all. */
function wireCall(call: ModelCall, api: WireApi, takenIds: Set<string>): WireCall {
  let id = call.providerId ?? "";
  while (!api.callIdPattern.test(id) || takenIds.has(id)) id = sha256(call.callId + id, "hex").slice(0, 9);
  takenIds.add(id);
  return { id, name: legalName(call.name), input: call.input };
}

function wireParts(parts: Part[], images: Writing["images"]): WirePart[] {
  const shown = parts.flatMap((part): WirePart[] => {
    if (part.type === "text") return part.text.trim() === "" ? [] : [part];
    const base64 = images.get(part.sha256);
    return [base64 === undefined ? IMAGE_NOTE : { type: "image", mediaType: part.mediaType, base64 }];
  });
  return shown.length > 0 ? shown : [{ type: "text", text: "(empty)" }];
}

function wireInputs(messages: readonly Message[], calls: WireCall[], images: Writing["images"]): WireInputs {
  const answers = messages.filter((message) => message.role === "tool");
  const results = calls.map(({ id }, position) => {
    const answer = answers[position];
    return { id, failed: answer?.status !== "ok", parts: wireParts(answer?.content ?? [], images) };
  });
  const said = messages.filter((message) => message.role === "user").map(({ content }) => wireParts(content, images));
  return { results, messages: results.length + said.length > 0 ? said : [wireParts([], images)] };
}

function writeRound(messages: readonly Message[], prefixHash: string, writing: Writing, takenIds: Set<string>): Round {
  const { api, images, withoutReasoning } = writing;
  const reply = messages[0]?.role === "assistant" ? messages[0] : undefined;
  const calls = reply?.calls.map((call) => wireCall(call, api, takenIds)) ?? [];
  const native = !withoutReasoning && reply?.native?.prefixHash === prefixHash ? reply.native.blocks : undefined;
  const blankText = calls.length > 0 ? "" : "(no reply)";
  const replied = reply ? api.reply({ text: reply.text.trim() === "" ? blankText : reply.text, calls, native }) : [];
  const inputs = wireInputs(messages, calls, images);
  const json = wireJson([...replied, ...api.inputs(inputs)]).slice(1, -1);

  const shownImages = [...inputs.results.flatMap(({ parts }) => parts), ...inputs.messages.flat()].filter(
    (part) => part.type === "image",
  );
  const imageCharacters = shownImages.reduce((sum, { base64 }) => sum + base64.length, 0);
  // An image's digest stands for its bytes, which would be slow to hash on every call.
  const content = shownImages.length > 0 ? JSON.stringify([messages, shownImages.length, native !== undefined]) : json;
  return {
    prefixHash,
    messages,
    json,
    hash: sha256(prefixHash + content, "base64url"),
    callIds: calls.map(({ id }) => id),
    hasReasoning: native !== undefined,
    hasImages: shownImages.length > 0,
    tokens: estimateTokens(json.length - imageCharacters) + shownImages.length * TOKENS_PER_IMAGE,
  };
}

const holdsImage = (message: Message) =>
  message.role !== "assistant" && message.content.some((part) => part.type === "image");

function roundOf(messages: readonly Message[], prefixHash: string, writing: Writing, takenIds: Set<string>): Round {
  const last = writing.withoutReasoning ? undefined : messages.at(-1);
  const known = last && rounds.get(last);
  if (
    known?.prefixHash === prefixHash &&
    known.messages.length === messages.length &&
    known.messages.every((message, position) => message === messages[position])
  ) {
    for (const id of known.callIds) takenIds.add(id);
    return known;
  }
  const round = writeRound(messages, prefixHash, writing, takenIds);
  // Keeping images would hold megabytes for as long as the thread is in memory.
  if (last !== undefined && !messages.some(holdsImage)) rounds.set(last, round);
  return round;
}

export function writeTranscript(messages: readonly Message[], writing: Writing): WireTranscript {
  let { json, hash } = writing.opening;
  let tokens = estimateTokens(json.length);
  let hasReasoning = false;
  let hasImages = false;
  const takenIds = new Set<string>();
  for (let start = 0, end = 0; end <= messages.length; end += 1) {
    if (end < messages.length && messages[end]?.role !== "assistant") continue;
    const round = roundOf(messages.slice(start, end), hash, writing, takenIds);
    json += hash === writing.opening.hash ? round.json : `,${round.json}`;
    hash = round.hash;
    tokens += round.tokens;
    hasReasoning ||= round.hasReasoning;
    hasImages ||= round.hasImages;
    start = end;
  }
  return { json: `${json}]`, hash, tokens, hasReasoning, hasImages, hasCalls: takenIds.size > 0 };
}
