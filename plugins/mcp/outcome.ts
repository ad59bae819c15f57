import { isImageType, isRecord, messageOf } from "../acceptable.ts";
import type { ToolOutcome } from "../toolset.ts";
import type { Exchange } from "./exchange.ts";

type Image = { mediaType: string; base64: string };
type Part = Record<string, unknown>;

/** What a call came to. `failure` is the reason to give if the server never answered. */
export function outcomeOf({ answer, sent }: Exchange, failure: string): ToolOutcome {
  if (!answer) return { status: sent ? "interrupted" : "error", message: failure };
  if ("error" in answer)
    return { status: "error", message: `${answer.error.message} (MCP error ${answer.error.code})` };
  const { resultType = "complete", isError } = answer.result;
  if (resultType === "input_required") {
    return { status: "error", message: "the tool asked for more input in mid-call, which Writ does not give" };
  }
  if (resultType !== "complete") {
    return { status: "interrupted", message: `the MCP server gave a result of the type ${JSON.stringify(resultType)}` };
  }
  try {
    const { output, images, text } = readResult(answer.result);
    if (isError !== true) return { status: "ok", output, ...(images.length > 0 && { images }) };
    return { status: "error", message: text || (output ? JSON.stringify(output) : "the tool failed") };
  } catch (error) {
    return { status: "interrupted", message: `the MCP server's result cannot be read: ${messageOf(error)}` };
  }
}

/** Reads leniently: the tool has run, so an odd part must not turn its success into a failure. */
function readResult({ content, structuredContent }: Part): { output: unknown; images: Image[]; text: string } {
  const images: Image[] = [];
  const binaries = new Set<unknown>();
  const parts: Part[] = [];
  for (const part of Array.isArray(content) ? content.filter(isRecord) : []) {
    const { type, text, uri, name, description, mimeType, data, blob } = isRecord(part.resource)
      ? { ...part, ...part.resource }
      : part;
    const base64 = data ?? blob;
    if (typeof base64 !== "string") {
      parts.push(withoutUndefined({ type, uri, name, description, mimeType, text }));
      continue;
    }
    binaries.add(base64);
    if (isImageType(mimeType)) images.push({ mediaType: mimeType, base64 });
    else parts.push(withoutUndefined({ type, uri, mimeType, omittedBytes: Buffer.byteLength(base64, "base64") }));
  }

  const texts = parts.filter((part) => part.type === "text" && typeof part.text === "string");
  const text = texts.map((part) => part.text).join("\n");
  const onlyText = texts.length === parts.length;
  if (structuredContent === undefined || structuredContent === null) {
    return { output: onlyText ? text : parts, images, text };
  }
  const structured = withoutBinaries(structuredContent, binaries);
  return { output: onlyText ? structured : { structuredContent: structured, content: parts }, images, text };
}

/** Some servers repeat an image in the structured result, where the model would read it as text. */
function withoutBinaries(value: unknown, binaries: Set<unknown>): unknown {
  if (binaries.size === 0) return value;
  return JSON.parse(JSON.stringify(value, (_key, item) => (item !== "" && binaries.has(item) ? "(binary)" : item)));
}

function withoutUndefined(part: Part): Part {
  return Object.fromEntries(Object.entries(part).filter(([, value]) => value !== undefined));
}
