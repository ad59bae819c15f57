import { InvalidArgumentError, Option } from "commander";
import { didYouMean } from "../../../policy/problem.ts";
import type { Client } from "../../client/index.ts";
import { type Cli, examples, type Register, secretIn, wholeNumber } from "../cli.ts";
import { Failure } from "../failure.ts";

const APIS = ["openai-chat", "openai-responses", "anthropic"] as const;
const DEFAULT_TAG = "default";

interface Preset {
  api: (typeof APIS)[number];
  baseUrl: string;
  /** The variable in which its key is usually kept. A provider that needs no key has none. */
  keyEnv?: string;
  contextTokens?: number;
}

const PRESETS = new Map<string, Preset>([
  ["anthropic", { api: "anthropic", baseUrl: "https://api.anthropic.com/v1", keyEnv: "ANTHROPIC_API_KEY" }],
  ["openai", { api: "openai-responses", baseUrl: "https://api.openai.com/v1", keyEnv: "OPENAI_API_KEY" }],
  [
    "gemini",
    {
      api: "openai-chat",
      baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai",
      keyEnv: "GEMINI_API_KEY",
    },
  ],
  ["openrouter", { api: "openai-chat", baseUrl: "https://openrouter.ai/api/v1", keyEnv: "OPENROUTER_API_KEY" }],
  // Ollama silently drops what does not fit, and its window may be this small.
  ["ollama", { api: "openai-chat", baseUrl: "http://127.0.0.1:11434/v1", contextTokens: 4096 }],
]);

interface ModelOptions extends Partial<Preset> {
  maxOutputTokens?: number;
  price?: { input: number; output: number };
  default: boolean;
}

function parsePrice(text: string): ModelOptions["price"] {
  const [, input, output] = /^(\d*\.?\d+)\/(\d*\.?\d+)$/.exec(text) ?? [];
  if (input === undefined) throw new InvalidArgumentError("It must be two prices, such as 3/15 or 0.25/2.");
  return { input: Number(input), output: Number(output) };
}

/** At another address, a provider's usual key is not sent unasked, and an "openai" server speaks the API that all do. */
function presetFor(provider: string, baseUrl: string | undefined): Preset {
  const preset = PRESETS.get(provider);
  if (baseUrl === undefined) {
    if (preset) return preset;
    const known = [...PRESETS.keys()];
    throw new Failure(
      `There is no preset "${provider}"${didYouMean(provider, known)}. Give --base-url, or use one of ${known.join(", ")}.`,
    );
  }
  const url = URL.parse(baseUrl);
  if (!/^https?:$/.test(url?.protocol ?? ""))
    throw new Failure("--base-url must be an http or https URL, such as http://127.0.0.1:8080/v1.");
  if (preset && new URL(preset.baseUrl).origin === url?.origin) return { ...preset, baseUrl };
  return {
    api: preset?.api === "anthropic" ? "anthropic" : "openai-chat",
    baseUrl,
    contextTokens: preset?.contextTokens,
  };
}

/** The provider's connection is shared by its models. One of that name for another host is left alone. */
async function connectionFor(client: Client, provider: string, { protocol, host, port }: URL) {
  const listed = protocol === "http:" && port === "" ? `${host}:80` : host;
  const shared = (await client.connections.all()).filter(({ owner }) => owner === "workspace");
  const named = (name: string) => shared.find((connection) => connection.name === name);
  const name = named(provider)?.hosts.includes(listed) === false ? `${provider}@${listed}` : provider;
  return { name, hosts: named(name)?.hosts ?? [listed], exists: named(name) !== undefined };
}

async function addModel(cli: Cli, name: string, options: ModelOptions): Promise<void> {
  const [, provider, model] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
  if (provider === undefined || model === undefined)
    throw new Failure("Name the model as PROVIDER/MODEL, such as anthropic/claude-sonnet-4-5.");
  const preset = presetFor(provider, options.baseUrl);
  const client = await cli.connect();
  const { exists, ...connection } = await connectionFor(client, provider, new URL(preset.baseUrl));
  const keyEnv = options.keyEnv ?? (exists ? undefined : preset.keyEnv);
  const token = keyEnv === undefined ? undefined : secretIn(cli, keyEnv, "--key-env");

  const catalog = await client.models.all();
  const earlier = catalog.find((entry) => entry.name === name);
  const entry = {
    name,
    model,
    api: options.api ?? preset.api,
    baseUrl: preset.baseUrl,
    connection: exists || token ? connection.name : undefined,
    contextTokens: options.contextTokens ?? earlier?.contextTokens ?? preset.contextTokens,
    maxOutputTokens: options.maxOutputTokens ?? earlier?.maxOutputTokens,
    price: options.price ?? earlier?.price,
    options: earlier?.options,
    tags: [...new Set([...(earlier?.tags ?? []), ...(options.default ? [DEFAULT_TAG] : [])])],
  };
  await client.apply({
    connections: token ? [{ ...connection, auth: { type: "bearer", token } }] : [],
    models: [entry],
  });
  for (const { id, tags = [], version } of options.default ? catalog : []) {
    if (id === earlier?.id || !tags.includes(DEFAULT_TAG)) continue;
    await client.models.update(id, { tags: tags.filter((tag) => tag !== DEFAULT_TAG) }, version);
  }

  cli.show(await client.models.get(name), () => {
    cli.print(
      `${earlier ? "Updated" : "Added"} ${name}: ${entry.api} at ${entry.baseUrl}${token ? `, with the key from ${keyEnv}` : ""}.`,
    );
    if (options.default) cli.print(`Profiles that select tag:${DEFAULT_TAG} use it from their next turn.`);
    if (new URL(entry.baseUrl).pathname === "/") cli.note("Most servers need --base-url to end in /v1.", "yellow");
    if (preset.contextTokens && entry.contextTokens === preset.contextTokens) {
      cli.note(
        `Its window is taken to be ${preset.contextTokens} tokens. If it runs with more, give --context-tokens.`,
      );
    }
  });
}

export const registerModel: Register = (program, cli) => {
  program
    .command("model")
    .description("add models to the catalog")
    .command("add")
    .description(`add a model with its key, and move the tag ${DEFAULT_TAG} to it`)
    .argument("<provider/model>", `the presets are ${[...PRESETS.keys()].join(", ")}; any other needs --base-url`)
    .option("--key-env <variable>", "the variable that holds the key (default: the provider's usual one)")
    .option("--base-url <url>", "the server's address, up to and including /v1")
    .addOption(new Option("--api <api>", "the wire API").choices(APIS))
    .option("--context-tokens <count>", "the context window", wholeNumber)
    .option("--max-output-tokens <count>", "the cap on one reply", wholeNumber)
    .option("--price <input/output>", "USD per million tokens, which a budget in USD needs", parsePrice)
    .option("--no-default", `leave the tag ${DEFAULT_TAG} where it is`)
    .addHelpText(
      "after",
      examples(
        "writ model add anthropic/claude-sonnet-4-5 --key-env ANTHROPIC_API_KEY --price 3/15",
        "writ model add ollama/qwen3 --context-tokens 32768",
        "writ model add local/llama --base-url http://127.0.0.1:8080/v1",
      ),
    )
    .action((name: string, options: ModelOptions) => addModel(cli, name, options));
};
