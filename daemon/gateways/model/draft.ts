import { newId } from "../../../actors/ids.ts";
import type { ModelCall, ModelFailure, ModelUsage } from "../../../actors/model-port.ts";
import { flawIn } from "../../../policy/json-limits.ts";
import { REDACTED, type RedactingStream, type Redactor } from "../egress/redact.ts";
import { parseArguments } from "./arguments.ts";

export interface DraftCall {
  id: string;
  name: string;
  arguments: string;
}

const MAX_REPLY_CHARACTERS = 4 * 1024 * 1024;
const MAX_CALLS = 256;
const MAX_NAME_LENGTH = 256;
const CHARACTERS_PER_TOKEN = 4;

export const estimateTokens = (characters: number) => Math.ceil(characters / CHARACTERS_PER_TOKEN);

/** Anything but a count, as a provider might send, is read as none. */
export function countOf(reported: unknown): number {
  return typeof reported === "number" && Number.isSafeInteger(reported) && reported > 0 ? reported : 0;
}

/** A reply while it streams in. A wire API's reader fills it, and the rules that all APIs share are applied here. */
export class Draft {
  readonly calls: DraftCall[] = [];
  /** Why the model stopped, once the provider has said so. */
  stop: "finished" | "truncated" | undefined;
  /** Nothing more of use will come. */
  closed = false;
  failure: ModelFailure | undefined;
  /** A count of zero stands for one that was not reported. */
  usage = { inputTokens: 0, outputTokens: 0, cachedInputTokens: 0, cacheWriteTokens: 0 };
  /** The reasoning to keep, in the provider's own form. */
  native: unknown;

  readonly #redactor: Redactor;
  readonly #redacting: RedactingStream;
  readonly #onDelta: ((text: string) => void) | undefined;
  #text = "";
  #characters = 0;

  /** Egress cannot see a secret that is split over several events, so the joined pieces are searched again. */
  constructor(redactor: Redactor, onDelta: ((text: string) => void) | undefined) {
    this.#redactor = redactor;
    this.#redacting = redactor.stream();
    this.#onDelta = onDelta;
  }

  fail(failure: ModelFailure): void {
    this.failure ??= failure;
    this.closed = true;
  }

  /** Every piece of output passes through here, which bounds the reply's size. */
  counted(piece: unknown): string {
    if (typeof piece !== "string") return "";
    this.#characters += piece.length;
    if (this.#characters <= MAX_REPLY_CHARACTERS) return piece;
    this.fail({ kind: "rejected", message: `The reply is longer than ${MAX_REPLY_CHARACTERS} characters` });
    return "";
  }

  addText(piece: unknown): void {
    const text = this.counted(piece);
    if (text !== "") this.#emit(this.#redacting.push(text));
  }

  startCall(id: unknown, name: unknown): DraftCall {
    const call = { id: this.counted(id), name: this.counted(name), arguments: "" };
    if (this.calls.push(call) > MAX_CALLS) {
      this.fail({ kind: "rejected", message: `The reply holds more than ${MAX_CALLS} tool calls` });
    }
    return call;
  }

  finishText(): string {
    this.#emit(this.#redacting.end());
    return this.#text;
  }

  finishCalls(): ModelCall[] {
    const clean = (text: string) => this.#redactor.text(text).slice(0, MAX_NAME_LENGTH);
    return this.calls.map(({ id, name, arguments: json }) => {
      const { input, problem } = parseArguments(json);
      const call: ModelCall = { callId: newId("call"), name: clean(name), input: this.#redactor.value(input) };
      if (id !== "") call.providerId = clean(id);
      if (problem !== undefined) call.problem = problem;
      return call;
    });
  }

  /** Reasoning that is unfit to store or holds a secret is dropped whole, since any change would void its signature. */
  finishNative(): unknown {
    if (this.native === undefined || flawIn(this.native) !== undefined) return undefined;
    if (!this.#redactor.active) return this.native;
    const redacted = this.#text + this.#redactor.text(JSON.stringify(this.native));
    return redacted.includes(REDACTED) ? undefined : this.native;
  }

  finishUsage(estimatedInputTokens: number): ModelUsage {
    const { inputTokens, outputTokens, cachedInputTokens, cacheWriteTokens } = this.usage;
    // The count that comes at the start of a stream says nothing of the output that came after it.
    const outputKnown = this.stop !== undefined && (outputTokens > 0 || this.#characters === 0);
    const usage: ModelUsage = {
      inputTokens: inputTokens || estimatedInputTokens,
      outputTokens: outputKnown ? outputTokens : Math.max(outputTokens, estimateTokens(this.#characters)),
    };
    if (cachedInputTokens > 0) usage.cachedInputTokens = cachedInputTokens;
    if (cacheWriteTokens > 0) usage.cacheWriteTokens = cacheWriteTokens;
    if (inputTokens === 0 || !outputKnown) usage.estimated = true;
    return usage;
  }

  #emit(text: string): void {
    if (text === "") return;
    this.#text += text;
    this.#onDelta?.(text);
  }
}
