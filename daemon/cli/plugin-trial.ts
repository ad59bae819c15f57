/** Loads and calls a plugin as the daemon would: in the same sandbox, under the same limits and the same egress rules. */

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { compileSchema, problemText } from "../../actors/json-schema.ts";
import { sourcesNamedBy } from "../../plugins/loader/discovery.ts";
import { loadPlugin, type Plugin } from "../../plugins/loader/plugin.ts";
import { createSandbox, type Sandbox } from "../../plugins/sandbox/sandbox.ts";
import type { CallContext, Link } from "../../plugins/toolset.ts";
import { didYouMean } from "../../policy/problem.ts";
import { BUILTIN_NAMESPACES } from "../../policy/tool-names.ts";
import { counted } from "../amounts.ts";
import { loadSettings } from "../files/config.ts";
import { createEgress } from "../gateways/egress/egress.ts";
import type { Settings } from "../settings.ts";
import { type Cli, jsonObject, secretIn } from "./cli.ts";
import { brief } from "./describe.ts";
import { configFile } from "./endpoint.ts";
import { Failure } from "./failure.ts";
import { pluginAt } from "./plugin-at.ts";

export interface TrialOptions {
  tokenEnv?: string;
  context?: string;
}

interface Bench {
  cli: Cli;
  settings: Settings;
  sandbox: Sandbox;
}

const CONTEXT = {
  agent: { id: "agent_trial", name: "trial" },
  identity: { id: "idn_trial", name: "default", attributes: {} },
  thread: { id: "thr_trial", attributes: {} },
  config: {},
};

async function onBench(cli: Cli, work: (bench: Bench) => Promise<void>): Promise<void> {
  const settings = await loadSettings({ config: configFile(cli), cwd: cli.cwd, env: cli.env, flags: {} });
  const { pluginCpuMs: cpuMs, pluginMemoryBytes: memoryBytes, toolSeconds } = settings.limits;
  const sandbox = createSandbox({ threads: 1, limits: { cpuMs, memoryBytes, wallMs: toolSeconds * 1000 } });
  await work({ cli, settings, sandbox }).finally(() => sandbox.close());
}

/** Gives the problem, with its place, as text. */
async function load({ cli, settings, sandbox }: Bench, given: string): Promise<Plugin | string> {
  const asPath = resolve(cli.cwd, given);
  const path = existsSync(asPath) ? asPath : (pluginAt(join(settings.toolsets, given)) ?? asPath);
  const loaded = await cli.progress(`Loading ${given}`, () => loadPlugin(path, sandbox));
  if ("plugin" in loaded) {
    const { plugin } = loaded;
    return BUILTIN_NAMESPACES.includes(plugin.name)
      ? `${given}: ${plugin.name} is a built-in namespace. Rename it.`
      : plugin;
  }
  const { file, line, column, message } = loaded.problem;
  const [source] = sourcesNamedBy(path);
  if (file === undefined || source === undefined) return message;
  const shown = relative(cli.cwd, join(dirname(source.folder ?? source.entry), file));
  return `${[shown, line, column].filter(Boolean).join(":")}: ${message}`;
}

function showPlugin(cli: Cli, { name, version, hosts, connection, tools }: Plugin): void {
  const reach = `reaches ${hosts.join(", ") || "no host"}${connection ? ` through the connection ${connection}` : ""}`;
  cli.print(`${name} (version ${version}) has ${counted(tools.length, "tool")}, and ${reach}.`);
  cli.table(
    [],
    tools.map((tool) => ["", `${name}.${tool.name}`, tool.effect, brief(tool.description, 80)]),
  );
}

export function checkPlugins(cli: Cli, paths: string[]): Promise<void> {
  return onBench(cli, async (bench) => {
    const reports: object[] = [];
    for (const path of paths) {
      const plugin = await load(bench, path);
      reports.push(typeof plugin === "string" ? { path, problem: plugin } : { path, ...plugin });
      if (typeof plugin === "string") cli.exitCode = 1;
      if (cli.options.json) continue;
      if (typeof plugin === "string") cli.note(plugin, "red");
      else showPlugin(cli, plugin);
    }
    if (cli.options.json) cli.printJson(reports);
  });
}

function checkedInput(plugin: Plugin, name: string, input: Record<string, unknown>): Record<string, unknown> {
  const tool = plugin.tools.find((candidate) => candidate.name === name);
  const names = plugin.tools.map((candidate) => candidate.name);
  if (!tool)
    throw new Failure(`${plugin.name} has no tool "${name}"${didYouMean(name, names)}. It has ${names.join(", ")}.`);
  const problem = compileSchema(tool.input)(input);
  if (problem) throw new Failure(`The input does not fit the tool's schema: ${problemText(problem, "it")}.`);
  return input;
}

function contextFrom(json = "{}"): Pick<CallContext, keyof typeof CONTEXT> {
  const given = jsonObject(json, "--context");
  const stray = Object.keys(given).find((field) => !Object.hasOwn(CONTEXT, field));
  if (stray) throw new Failure(`--context has no field "${stray}". The fields are ${Object.keys(CONTEXT).join(", ")}.`);
  const merged = Object.entries(CONTEXT).map(([field, usual]) => [field, { ...usual, ...Object(given[field]) }]);
  return Object.fromEntries(merged);
}

export function runPlugin(cli: Cli, call: { path: string; tool: string; json: string }, options: TrialOptions) {
  return onBench(cli, async (bench) => {
    const given = jsonObject(call.json === "-" ? await cli.readText("-") : call.json, "The input");
    const token = options.tokenEnv === undefined ? undefined : secretIn(cli, options.tokenEnv, "--token-env");
    const plugin = await load(bench, call.path);
    if (typeof plugin === "string") throw new Failure(plugin);
    const tool = call.tool.replace(`${plugin.name}.`, "");
    const input = checkedInput(plugin, tool, given);
    const { hosts, connection } = plugin;
    if (connection && !token)
      cli.note(`It runs without the connection ${connection}. --token-env gives it a token.`, "dim");

    const maxOutputBytes = bench.settings.limits.toolOutputBytes;
    const credential = token
      ? { hosts, headers: { authorization: `Bearer ${token}` }, query: {}, secrets: [token] }
      : undefined;
    const context = { ...contextFrom(options.context), idempotencyKey: randomUUID(), maxOutputBytes };
    const egress = createEgress(bench.settings.egress);
    const link: Link = {
      key: "",
      revision: 0,
      env: {},
      send: (request) => egress.send(request, { hosts, trustedHosts: hosts, credential, maxBodyBytes: maxOutputBytes }),
      log: (level, message) => cli.note(message, level === "info" ? "dim" : "yellow"),
    };
    const outcome = await plugin.call(tool, input, { ...context, link, signal: new AbortController().signal });
    await egress.close();
    if (outcome.status !== "ok")
      throw new Failure(`The call ${outcome.status === "error" ? "failed" : "was interrupted"}: ${outcome.message}`);
    cli.printJson(outcome.output);
  });
}
