import Type, { type Static } from "typebox";
import { newId } from "../../../actors/ids.ts";
import { ModelEntry } from "../../../policy/model-entry.ts";
import { invalid, WritError } from "../../errors.ts";
import { matchesHost } from "../../gateways/egress/hosts.ts";
import { RESERVED_OPTIONS } from "../../gateways/model/target.ts";
import { checkUrl } from "../../validation.ts";
import { bodySchema, type Kind, type RecordOf, withoutName } from "../kind.ts";
import type { Transaction } from "../transaction.ts";
import { connectionHandle, connectionName, connections } from "./connections.ts";

export const SCRIPT_MODEL = "builtin/script";

const Body = bodySchema({
  ...ModelEntry.properties,
  api: Type.Enum(ModelEntry.properties.api.enum.filter((api) => api !== "script")),
});

function refuseBuiltin(name: string | undefined): void {
  if (name === SCRIPT_MODEL) throw new WritError("conflict", `${SCRIPT_MODEL} is built in, and cannot be changed.`);
}

export const models: Kind<Static<typeof Body>, Static<typeof ModelEntry>> = {
  plural: "models",
  singular: "model",
  idPrefix: "model",
  body: Body,
  slashes: true,

  async build(body, _edit, { records }) {
    if (/^(builtin\/|tag:)|\*/.test(body.name))
      throw invalid("name", "must not start with builtin/ or tag:, or hold *");
    checkUrl("baseUrl", body.baseUrl);
    const reserved = Object.keys(body.options ?? {}).find((option) => RESERVED_OPTIONS.has(option));
    if (reserved) throw invalid(`options.${reserved}`, "is set by Writ itself; remove it");
    if ((body.maxOutputTokens ?? 0) >= (body.contextTokens ?? Infinity)) {
      throw invalid("maxOutputTokens", "must be less than contextTokens");
    }
    return { ...withoutName(body), connection: await connectionName(body.connection, "connection", records) };
  },

  bodyOf({ name }) {
    refuseBuiltin(name);
    return {};
  },

  async warnings({ connection, baseUrl }, records) {
    const shared = connection === undefined ? undefined : await records.named(connections, connection);
    const url = new URL(baseUrl);
    if (shared === undefined || matchesHost(shared.hosts, url)) return [];
    return [
      { path: "connection", message: `${shared.name} does not list ${url.host} in its hosts, so calls will fail` },
    ];
  },

  addresses: ({ baseUrl }) => [baseUrl],
  uses: ({ connection }) => [connectionHandle(connection)],
  handle: ({ name }) => modelHandle(name),
  deleting: ({ name }) => refuseBuiltin(name),
};
export type Model = RecordOf<typeof models>;

export const modelHandle = (name: string) => `model:${name}`;

export async function addScriptModel(transaction: Transaction): Promise<void> {
  const entry = { api: "script", baseUrl: "", model: "script", price: { input: 0, output: 0 } } as const;
  await transaction.put(models, undefined, { id: newId(models.idPrefix), name: SCRIPT_MODEL, ...entry });
}

/** The models that the selectors match: by selector, then by name. Only its own name selects the built-in one. */
export function selectModels(selectors: string[], catalog: Model[], suits = isChatModel): Model[] {
  const matches = (selector: string, { name, tags = [], api }: Model) => {
    if (selector.startsWith("tag:")) return tags.includes(selector.slice("tag:".length));
    if (!selector.endsWith("*")) return name === selector;
    return name.startsWith(selector.slice(0, -1)) && (api !== "script" || selector.startsWith("builtin/"));
  };
  const sorted = catalog.filter(suits).sort((left, right) => (left.name < right.name ? -1 : 1));
  return [...new Set(selectors.flatMap((selector) => sorted.filter((model) => matches(selector, model))))];
}

const isChatModel = ({ api }: { api: string }) => api !== "openai-images";
