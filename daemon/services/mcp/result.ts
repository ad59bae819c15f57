/** Tells an MCP client what became of its call. */

import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/server";
import type { Result } from "../../../actors/call-result.ts";
import type { Turn } from "../../../actors/records.ts";
import { outputText } from "../../../actors/transcript.ts";
import { isRecord } from "../../../policy/json-value.ts";
import { describeWait } from "../turns/describe-wait.ts";

/** Gives an image's bytes in base64, unless they have been deleted. */
export type ReadImage = (sha256: string) => Promise<string | undefined>;

const PICK_UP = "Call this tool again with the same input to get the result. That will not run it a second time.";

const text = (text: string): ContentBlock => ({ type: "text", text });

export function refusal(status: string, message: string): CallToolResult {
  return { content: [text(`${status}: ${message}`)], isError: true, _meta: { "writ/status": status } };
}

async function returned(
  { status, output, images = [], omitted }: Result,
  readImage: ReadImage,
): Promise<CallToolResult> {
  if (status !== "ok") return refusal(status, outputText(output));
  const content = output === "" && images.length > 0 ? [] : [text(outputText(output))];
  for (const { mediaType, sha256 } of images) {
    const data = await readImage(sha256);
    content.push(
      data === undefined ? text("An image is no longer kept.") : { type: "image", data, mimeType: mediaType },
    );
  }
  if (omitted !== undefined) content.push(text(omitted));
  return { content, ...(isRecord(output) && { structuredContent: output }), _meta: { "writ/status": status } };
}

/** `result` is the call's own, which a turn that was cancelled may have too. */
export async function resultOf(turn: Turn, result: Result | undefined, readImage: ReadImage): Promise<CallToolResult> {
  const answer = result ? await returned(result, readImage) : withoutResult(turn);
  const waitId = turn.waits[0]?.id;
  const ids = { "writ/threadId": turn.threadId, "writ/turnId": turn.id, ...(waitId && { "writ/waitId": waitId }) };
  return { ...answer, _meta: { ...answer._meta, ...ids } };
}

function withoutResult({ status, error, waits: [wait] }: Turn): CallToolResult {
  if (error) return refusal(error.code, error.message);
  if (status === "cancelled") return refusal(status, "The call was cancelled before it ran.");
  return refusal("pending", `${wait ? describeWait(wait) : "The call has not finished."}\n${PICK_UP}`);
}

/** A result may be collected long after its call, by a client that believes that it has just made a new one. */
export function asRepeat(result: CallToolResult, { createdAt }: Turn): CallToolResult {
  const note = `This is the result of the same call made at ${createdAt}. A further call would be a new one.`;
  return { ...result, content: [...result.content, text(note)] };
}
