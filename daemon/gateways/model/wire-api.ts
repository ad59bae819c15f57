/** What the gateway needs of each wire API. All that is particular to a provider lies behind this interface. */

import type { OfferedTool } from "../../../actors/model-port.ts";
import type { FrozenModel } from "../../../policy/model-entry.ts";
import type { Draft } from "./draft.ts";

export type Fields = Record<string, unknown>;

/** Text is never blank, and an image is of a type that every provider reads. */
export type WirePart = { type: "text"; text: string } | { type: "image"; mediaType: string; base64: string };

/** Its id is legal and unique in the request, and its name is legal. */
export interface WireCall {
  id: string;
  name: string;
  input: Fields;
}

/** It has text, calls or both. */
export interface WireReply {
  text: string;
  calls: WireCall[];
  /** The `blocks` that this API's reader kept, when they may be sent back. */
  native: unknown;
}

/** All that follows a reply: a result for each of its calls, then users' messages. No list of parts is empty. */
export interface WireInputs {
  results: { id: string; failed: boolean; parts: WirePart[] }[];
  messages: WirePart[][];
}

export interface WireApi {
  path: string;
  headers: Record<string, string>;
  /** The body's field that lists the messages. */
  listField: string;
  /** The providers' call ids that may be sent back. */
  callIdPattern: RegExp;
  /** What stays the same from call to call: fields of the body, and the messages that open the list. */
  opening(system: string, tools: readonly OfferedTool[]): { fields: Fields; messages: Fields[] };
  /** The body's other fields, given the catalog entry's options. */
  settings(call: {
    options: Fields;
    maxOutputTokens: number | undefined;
    toolless: boolean;
    hasCalls: boolean;
  }): Fields;
  /** The cap that `settings` sets when it is given none. */
  defaultOutputTokens?: number;
  reply(reply: WireReply): Fields[];
  inputs(inputs: WireInputs): Fields[];
  /** Gives a function that adds each event of one stream to the draft. It may throw on one that is malformed. */
  reader(draft: Draft): (event: never) => void;
}

export type WireApiFactory = (model: FrozenModel, url: URL) => WireApi;

export function textOf(parts: WirePart[]): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
}

/** Gives plain text where it can, as many compatible servers take nothing else. */
export function contentOf(parts: WirePart[], encode: (part: WirePart) => Fields): string | Fields[] {
  return parts.every((part) => part.type === "text") ? textOf(parts) : parts.map(encode);
}

export function dataUrl(image: { mediaType: string; base64: string }): string {
  return `data:${image.mediaType};base64,${image.base64}`;
}

/** Providers refuse half of a surrogate pair, which cutting a text short can leave behind. */
export function wireJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (found) => (found === "\\\\" ? found : "\ufffd"));
}
