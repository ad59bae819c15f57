import { text as readText } from "node:stream/consumers";
import Type from "typebox";
import type { OutboundResponse } from "../../../plugins/toolset.ts";
import { isRecord } from "../../../policy/json-value.ts";
import { WritError } from "../../errors.ts";
import { builtin } from "../../gateways/action/builtin.ts";
import type { Settings } from "../../settings.ts";
import { StartError } from "../../start-error.ts";
import { get, type WebNeeds } from "./request.ts";
import { type Found, SEARCH_PROVIDERS } from "./search-providers.ts";

const MAX_FIELD_LENGTH = 2000;

/** Checks the settings at start, where the operator will see what is wrong with them. */
function engineOf({ provider: name, url: address, apiKey }: NonNullable<Settings["search"]>) {
  const provider = SEARCH_PROVIDERS[name];
  const { keyHeader, defaultUrl = "", path } = provider;
  const url = URL.parse(address ?? defaultUrl);
  if (url === null || !/^https?:$/.test(url.protocol)) {
    throw new StartError(`search.url must be the address of ${provider.name}, starting with https:// or http://`);
  }
  const base = url.pathname.replace(/\/+$/, "");
  url.pathname = base.endsWith(path) ? base : base + path;
  const hosts = [url.host];
  if (keyHeader === undefined) return { provider, url, route: { hosts, trustedHosts: hosts } };
  const key = apiKey?.trim();
  if (!key) throw new StartError(`search.apiKey is required for ${provider.name}`);
  const credential = { hosts, headers: { [keyHeader]: key }, query: {}, secrets: [key] };
  return { provider, url, route: { hosts, trustedHosts: hosts, credential } };
}
type Provider = ReturnType<typeof engineOf>["provider"];

async function readResults(provider: Provider, { status, body }: OutboundResponse): Promise<Found[]> {
  const text = await readText(body);
  if (status !== 200) {
    const remedy = provider.remedies[status];
    throw new WritError("unavailable", `${provider.name} answered ${status}${remedy ? `; ${remedy}` : ""}`);
  }
  const found = provider.read(fieldsOf(text));
  if (found === undefined) throw new WritError("unavailable", `The answer is not ${provider.name}'s; check search.url`);
  return found.filter(({ url }) => typeof url === "string" && /^https?:\/\//i.test(url));
}

function fieldsOf(json: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(json);
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}

async function plainText(field: unknown, { markup }: Provider): Promise<string> {
  const text = typeof field === "string" ? field.slice(0, MAX_FIELD_LENGTH).toWellFormed() : "";
  if (!markup) return text;
  const { readableText } = await import("./readable.ts");
  return (await readableText(text, "about:blank")).text;
}

async function resultOf({ title, url, snippet, published }: Found, provider: Provider) {
  return {
    title: await plainText(title, provider),
    url,
    snippet: await plainText(snippet, provider),
    ...(typeof published === "string" && { published }),
  };
}

/** The tool exists with no provider too, so that a role which names it means the same on every daemon. */
export function webSearchTool(needs: WebNeeds & { settings: Pick<Settings, "search"> }) {
  const engine = needs.settings.search && engineOf(needs.settings.search);
  return builtin({
    name: "web.search",
    description: "Search the web. Gives each result's title, URL and a snippet",
    input: {
      query: Type.String({ minLength: 1, maxLength: 400 }),
      count: Type.Optional(Type.Integer({ minimum: 1, maximum: 20, description: "10 by default" })),
    },
    effect: "read",
    outside: true,
    async run({ query, count = 10 }, { signal }) {
      if (engine === undefined) {
        throw new WritError(
          "unavailable",
          "No search provider is set up. The operator can add `search` to the config.",
        );
      }
      const { provider, route } = engine;
      const url = new URL(engine.url);
      for (const [name, value] of Object.entries(provider.parameters(query, count))) url.searchParams.set(name, value);
      const read = (response: OutboundResponse) => readResults(provider, response);
      const found = await get(needs, { url: url.href, accept: "application/json", signal, read, ...route });
      return { results: await Promise.all(found.slice(0, count).map((each) => resultOf(each, provider))) };
    },
  });
}
