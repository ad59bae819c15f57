import type { ModelRequest, OfferedTool } from "../../../actors/model-port.ts";
import { sha256 } from "../../../policy/canonical-json.ts";
import type { Target } from "./target.ts";
import { type Fields, wireJson } from "./wire-api.ts";

/** The start of a request's body: all that comes before the transcript, ending inside the list of messages. */
export interface Opening {
  json: string;
  /** Covers the model too, so that no other is sent this one's reasoning. */
  hash: string;
}

type Source = { target: Target } & Pick<ModelRequest, "system" | "outputSchema">;

const openings = new WeakMap<readonly OfferedTool[], Source & Opening>();

/** OpenAI and Anthropic refuse these at the top of a tool's schema. */
const COMBINING_KEYWORDS = ["oneOf", "anyOf", "allOf", "not", "enum", "const"];

/** OpenAI refuses an array with no `items`. */
function withItems(_key: string, value: Fields | null): unknown {
  return value?.type === "array" && value.items === undefined ? { ...value, items: {} } : value;
}

/** Says the same in a form that every provider accepts. Inputs are still checked against the schema as written. */
function portable({ name, description, input }: OfferedTool): OfferedTool {
  const { $schema: _dialect, ...schema }: Fields = JSON.parse(JSON.stringify(input), withItems);
  const moved: Fields = {};
  for (const keyword of COMBINING_KEYWORDS.filter((each) => each in schema)) {
    moved[keyword] = schema[keyword];
    delete schema[keyword];
  }
  const note = Object.keys(moved).length === 0 ? "" : `\n\nThe input must also fit: ${JSON.stringify(moved)}`;
  return { name, description: description + note, input: { type: "object", properties: {}, ...schema } };
}

/** The providers' own switches for structured output take only some schemas, and some of them rule out tools. */
function systemText({ system, outputSchema }: Source): string {
  const prompt = system.trim() === "" ? "" : system;
  if (outputSchema === undefined) return prompt;
  const demand =
    "Your final reply, after any tool calls, must be a single JSON value that fits this JSON Schema, " +
    `with no other text and no code fence:\n${JSON.stringify(outputSchema)}`;
  return prompt === "" ? demand : `${prompt}\n\n${demand}`;
}

export function openingOf(target: Target, { system, tools, outputSchema }: ModelRequest): Opening {
  const known = openings.get(tools);
  if (known?.target === target && known.system === system && known.outputSchema === outputSchema) return known;
  const { api, model, url } = target;
  const source = { target, system, outputSchema };
  const { fields, messages } = api.opening(systemText(source), tools.map(portable));
  const closed = wireJson({ model: model.model, stream: true, ...fields, [api.listField]: messages });
  const json = closed.slice(0, -"]}".length) + (messages.length > 0 ? "," : "");
  const opening = { ...source, json, hash: sha256(`${url.href} ${json}`, "base64url") };
  openings.set(tools, opening);
  return opening;
}
