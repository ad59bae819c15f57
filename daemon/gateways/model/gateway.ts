import { isDeepStrictEqual } from "node:util";
import type { Message, ModelOptions, ModelOutcome, ModelPort, ModelRequest } from "../../../actors/model-port.ts";
import { isImageType, messageOf } from "../../../plugins/acceptable.ts";
import type { VerifiedSnapshot } from "../../../policy/snapshot.ts";
import type { Credential } from "../egress/credential.ts";
import type { Egress } from "../egress/egress.ts";
import { matchesHost } from "../egress/hosts.ts";
import { type Attempt, ask } from "./attempt.ts";
import { openingOf } from "./opening.ts";
import { scriptReply } from "./script.ts";
import { type Target, targetOf } from "./target.ts";
import { type Writing, writeTranscript } from "./transcript.ts";

interface Dependencies {
  egress: Egress;
  /** Rejects, with a message for the operator, when the model's connection is unusable. Renews a `refused` token. */
  credential: (snapshot: VerifiedSnapshot, refused?: Credential) => Promise<Credential | undefined>;
  readBlob: (snapshot: VerifiedSnapshot, sha256: string) => Promise<Uint8Array | undefined>;
  /** The longest that a provider may stay silent. */
  stallMs: number;
}

const NO_IMAGES: Writing["images"] = new Map();

/** Anthropic's limits: more images than this must be small ones, and a whole request may hold 32 MB. */
const MAX_IMAGES = 20;
const MAX_IMAGE_BYTES = 20 * 1024 * 1024;

/** For a model that cannot see, OpenRouter answers 404 and llama.cpp 500. */
const CONTENT_REFUSALS = new Set([400, 404, 415, 422, 500]);
const ABOUT_REASONING = /signature|encrypted|thinking|reasoning/i;
const ABOUT_IMAGES = /image|vision|multi-?modal|input.text/i;

function imageDigests(messages: readonly Message[]): string[] {
  const digests: string[] = [];
  for (const message of messages) {
    if (message.role === "assistant") continue;
    for (const part of message.content) {
      if (part.type === "image" && isImageType(part.mediaType)) digests.push(part.sha256);
    }
  }
  return digests;
}

/** Reads the newest images that fit in a request. */
async function readImages(digests: string[], read: (sha256: string) => Promise<Uint8Array | undefined>) {
  const images = new Map<string, string>();
  let totalBytes = 0;
  for (const sha256 of digests.slice(-MAX_IMAGES).reverse()) {
    const bytes = await read(sha256);
    if (bytes === undefined || totalBytes + bytes.length > MAX_IMAGE_BYTES) continue;
    totalBytes += bytes.length;
    images.set(sha256, Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64"));
  }
  return images;
}

/**
 * Old reasoning or an image that a provider refuses would stay in the thread and fail every later turn. A refused
 * request uses no tokens, so it is sent again without them, as part of the same attempt.
 */
async function askWithFallback(attempt: Attempt, writing: Writing): ReturnType<typeof ask> {
  const transcript = writeTranscript(attempt.request.messages, writing);
  const outcome = await ask(attempt, transcript);
  if (!("status" in outcome)) return outcome;
  const { failure, status } = outcome;
  if (!CONTENT_REFUSALS.has(status) || failure.kind === "overflow") return outcome;
  if (transcript.hasImages && ABOUT_IMAGES.test(failure.message)) {
    return askWithFallback(attempt, { ...writing, images: NO_IMAGES });
  }
  if (transcript.hasReasoning && ABOUT_REASONING.test(failure.message)) {
    return askWithFallback(attempt, { ...writing, withoutReasoning: true });
  }
  return outcome;
}

export function createModelGateway({ egress, credential: credentialFor, readBlob, stallMs }: Dependencies): ModelPort {
  async function credentialOf(snapshot: VerifiedSnapshot, { model, url }: Target, refused?: Credential) {
    const credential = await credentialFor(snapshot, refused);
    if (credential === undefined || matchesHost(credential.hosts, url)) return credential;
    throw new Error(`The connection of ${model.name} is not for ${url.host}; add that to its hosts`);
  }

  async function respond(
    snapshot: VerifiedSnapshot,
    request: ModelRequest,
    options: ModelOptions,
  ): Promise<ModelOutcome> {
    const { model } = snapshot.config;
    if (model === null) throw new Error("The agent's profile selects no model");
    if (model.api === "script") {
      const reply = scriptReply(request.messages);
      if (reply.text !== "") options.onDelta?.(reply.text);
      return { reply };
    }
    const target = targetOf(model);
    const credential = await credentialOf(snapshot, target);
    const digests = imageDigests(request.messages);
    const images = digests.length === 0 ? NO_IMAGES : await readImages(digests, (sha256) => readBlob(snapshot, sha256));
    const writing = { api: target.api, opening: openingOf(target, request), images, withoutReasoning: false };
    const attempt = { egress, stallMs, target, credential, request, options };
    let outcome = await askWithFallback(attempt, writing);
    if (credential !== undefined && "status" in outcome && outcome.status === 401) {
      const renewed = await credentialOf(snapshot, target, credential);
      if (!isDeepStrictEqual(renewed, credential))
        outcome = await askWithFallback({ ...attempt, credential: renewed }, writing);
    }
    return "status" in outcome ? { failure: outcome.failure } : outcome;
  }

  return {
    respond: (snapshot, request, options) =>
      respond(snapshot, request, options).catch((error: unknown) => ({
        failure: { kind: "rejected", message: messageOf(error) },
      })),
  };
}
