import { text } from "node:stream/consumers";
import Type from "typebox";
import { imageCost } from "../../../actors/image-cost.ts";
import type { ActionOutcome } from "../../../actors/ports.ts";
import { OutboundError, type OutboundRequest } from "../../../plugins/toolset.ts";
import type { FrozenConfig } from "../../../policy/frozen-config.ts";
import type { FrozenModel } from "../../../policy/model-entry.ts";
import { messageOf, WritError } from "../../errors.ts";
import { type BuiltinCall, builtin, Outcome } from "../../gateways/action/builtin.ts";
import { matchesHost, portOf } from "../../gateways/egress/hosts.ts";
import { httpFailure } from "../../gateways/model/failure.ts";
import { readErrorBody } from "../../gateways/model/read-stream.ts";
import { typeOfImage } from "../artifacts/media-types.ts";
import { ArtifactPath, checkPath } from "../artifacts/paths.ts";
import { summaryOf } from "../artifacts/tools.ts";
import type { Services } from "../services.ts";
import { imageRequest, readImageReply } from "./openai-images.ts";

const SIZES = ["256x256", "512x512", "1024x1024", "1536x1024", "1024x1536", "1792x1024", "1024x1792"] as const;
/** An image comes all at once, so the provider is silent for as long as it works. */
const TIME_LIMIT_MS = 300_000;
const MAX_REPLY_BYTES = 64 * 2 ** 20;
/** A typical image. With less room than this, one would be paid for and then lost. */
const NEEDED_BYTES = 2 * 2 ** 20;

const refusal = (message: string) => new WritError("conflict", message);

function modelOf({ imageModel, budget }: FrozenConfig): FrozenModel {
  if (imageModel === undefined) throw refusal("The catalog has no image model. Add one whose api is openai-images.");
  if (budget?.maxUsd !== undefined && imageModel.price === undefined) {
    throw refusal(`The agent's budget has maxUsd, and model ${imageModel.name} has no price. Give it one.`);
  }
  return imageModel;
}

export function generateTool({ credentials, artifacts, quota }: Services) {
  /** Gives the reply's body. A `WritError` means that no image was made, and any other error that one may have been. */
  async function ask(model: FrozenModel, request: OutboundRequest, { snapshot, signal }: BuiltinCall): Promise<string> {
    const { workspaceId } = snapshot.claims;
    const url = new URL(request.url);
    const wanted = model.connection && { workspaceId, name: model.connection, identityId: snapshot.config.identity.id };
    const connection = wanted
      ? await credentials.find(wanted).catch((error: unknown) => Promise.reject(refusal(messageOf(error))))
      : undefined;
    if (connection && !matchesHost(connection.hosts, url)) {
      throw refusal(`The connection of ${model.name} is not for ${url.host}; add that to its hosts`);
    }
    const hosts = [`${url.hostname}:${portOf(url)}`];
    const route = { hosts, trustedHosts: model.trusted ? hosts : [], maxBodyBytes: MAX_REPLY_BYTES };
    const timed = { ...request, signal: AbortSignal.any([signal, AbortSignal.timeout(TIME_LIMIT_MS)]) };
    const response = await credentials.send(workspaceId, connection, timed, route);
    if (response.status < 300) return text(response.body);
    throw refusal(httpFailure(response.status, response.headers, await readErrorBody(response)).message);
  }

  async function save(base64: string | undefined, path: string | undefined, { owner, callId }: BuiltinCall) {
    const bytes = Buffer.from(base64 ?? "", "base64");
    const mediaType = typeOfImage(bytes);
    if (mediaType === undefined) throw refusal("The provider's answer holds no image in base64");
    return artifacts.write(owner, path ?? `images/${callId}.${mediaType.replace("image/", "")}`, [bytes], {
      mediaType,
    });
  }

  async function generate(
    prompt: string,
    size: string | undefined,
    path: string | undefined,
    call: BuiltinCall,
  ): Promise<ActionOutcome> {
    const model = modelOf(call.snapshot.config);
    if (path !== undefined) checkPath("path", path);
    await quota.checkRoom(call.owner, NEEDED_BYTES);
    let body: string;
    try {
      body = await ask(model, imageRequest(model, prompt, size), call);
    } catch (error) {
      if (!(error instanceof OutboundError)) throw error;
      const { sent, message } = error;
      return sent ? { status: "interrupted", message, usage: imageCost(model, prompt) } : { status: "error", message };
    }
    const { base64, revisedPrompt, usage: reported } = readImageReply(body);
    const usage = imageCost(model, prompt, reported);
    try {
      const artifact = summaryOf(await save(base64, path, call));
      return { status: "ok", output: { ...artifact, model: model.name, revisedPrompt }, usage };
    } catch (error) {
      if (!(error instanceof WritError)) throw error;
      return { status: "error", message: error.message, usage };
    }
  }

  return builtin({
    name: "images.generate",
    description: "Make an image from a description, and save it as an artifact",
    input: {
      prompt: Type.String({ minLength: 1, maxLength: 32_000 }),
      size: Type.Optional(Type.Enum(SIZES, { description: "Every model takes 1024x1024" })),
      path: Type.Optional(Type.With(ArtifactPath, { description: "Where to save it; under images/ by default" })),
    },
    effect: "write",
    outside: true,
    run: async ({ prompt, size, path }, call) => new Outcome(await generate(prompt, size, path, call)),
  });
}
