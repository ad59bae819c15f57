/** The conversation as a model sees it: a fold over a thread's events. */

import type { Event, EventData, TurnRequest } from "./events.ts";
import { type Message, type ModelCall, type Part, textPart } from "./model-port.ts";

/** Messages that are kept or summarised together: a turn's input, or a reply with its results. */
export interface Passage {
  seq: number;
  messages: Message[];
  bytes: number;
}

/** No provider charges more tokens than this for an image, so it counts as this many bytes. */
const IMAGE_BYTES = 5000;
const MESSAGE_OVERHEAD_BYTES = 16;

export const outputText = (output: unknown): string => (typeof output === "string" ? output : JSON.stringify(output));

export function textOf(parts: Part[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "[image]")).join("\n");
}

export function sizeOf(message: Message): number {
  if (message.role === "assistant") {
    const calls = message.calls.length === 0 ? "" : JSON.stringify(message.calls);
    const native = message.native ? JSON.stringify(message.native.blocks) : "";
    return MESSAGE_OVERHEAD_BYTES + Buffer.byteLength(message.text) + Buffer.byteLength(calls + native);
  }
  const sizes = message.content.map((part) => (part.type === "text" ? Buffer.byteLength(part.text) : IMAGE_BYTES));
  return sizes.reduce((sum, size) => sum + size, MESSAGE_OVERHEAD_BYTES);
}

function resultMessage({ callId, name }: ModelCall, result?: EventData["tool.returned"]): Message {
  const { status, output, images = [], omitted } = result ?? { status: "unknown", output: "Its result was lost." };
  const shown = status === "ok" ? outputText(output) : `${status}: ${outputText(output)}`;
  return {
    role: "tool",
    callId,
    name,
    status,
    content: [textPart(shown), ...images, ...(omitted ? [textPart(omitted)] : [])],
  };
}

export class Transcript {
  summary: string | undefined;
  passages: Passage[] = [];
  /** The summary, if there is one, then every passage's messages. */
  messages: Message[] = [];
  bytes = 0;
  /** The provider's own count of tokens at the last reply, and the transcript's size then. */
  measured: { tokens: number; bytes: number } | undefined;
  #open: { passage: Passage; calls: ModelCall[]; results: Map<string, EventData["tool.returned"]> } | undefined;

  /** `request` is that of the event's turn, and is needed for `turn.started` only. */
  apply(event: Event, request?: TurnRequest): void {
    switch (event.type) {
      case "turn.started": {
        if (request === undefined || request.call || event.data.blocked !== undefined) return;
        for (const message of request.history ?? []) this.#begin(event.seq, message);
        this.#begin(event.seq, {
          role: "user",
          content: [...request.input, ...(event.data.notes ?? []).map(textPart)],
        });
        return;
      }
      case "model.responded": {
        const { text, calls, native, usage, estimated } = event.data;
        const passage = this.#begin(event.seq, { role: "assistant", text, calls, ...(native && { native }) });
        if (calls.length > 0) this.#open = { passage, calls, results: new Map() };
        if (!estimated) this.measured = { tokens: usage.inputTokens + usage.outputTokens, bytes: this.bytes };
        return;
      }
      case "tool.returned":
        this.#open?.results.set(event.data.callId, event.data);
        if (this.#open?.results.size === this.#open?.calls.length) this.#close();
        return;
      case "output.rejected": {
        const complaint = `That reply cannot be used: ${event.data.problem}. Reply again.`;
        this.#begin(event.seq, { role: "user", content: [textPart(complaint)] });
        return;
      }
      case "thread.compacted":
        this.#compact(event.data);
        return;
      default:
        return;
    }
  }

  #begin(seq: number, message: Message): Passage {
    this.#close();
    const last = this.passages.at(-1);
    const passage = last?.seq === seq ? last : { seq, messages: [], bytes: 0 };
    if (passage !== last) this.passages.push(passage);
    this.#add(passage, message);
    return passage;
  }

  #add(passage: Passage, message: Message): void {
    const bytes = sizeOf(message);
    passage.messages.push(message);
    passage.bytes += bytes;
    this.messages.push(message);
    this.bytes += bytes;
  }

  /** Results go in the order of their calls, and a call is never left without one. */
  #close(): void {
    if (this.#open === undefined) return;
    const { passage, calls, results } = this.#open;
    this.#open = undefined;
    for (const call of calls) this.#add(passage, resultMessage(call, results.get(call.callId)));
  }

  #compact({ summary, keptFromSeq }: EventData["thread.compacted"]): void {
    const opening: Message = {
      role: "user",
      content: [textPart(`A summary of the conversation so far:\n\n${summary}`)],
    };
    this.summary = summary;
    this.passages = this.passages.filter(({ seq }) => seq >= keptFromSeq);
    this.messages = [opening, ...this.passages.flatMap(({ messages }) => messages)];
    this.bytes = this.passages.reduce((sum, { bytes }) => sum + bytes, sizeOf(opening));
    this.measured = undefined;
  }
}
