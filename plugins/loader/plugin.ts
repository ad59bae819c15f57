import { createHash } from "node:crypto";
import type { Failure } from "../sandbox/protocol.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Program } from "../sandbox/scheduler.ts";
import type { CallContext, ToolOutcome, Toolset } from "../toolset.ts";
import { bundlePlugin, type OnRead } from "./bundle.ts";
import { type PluginSource, shownEntry, sourcesNamedBy } from "./discovery.ts";
import { type Manifest, ManifestError, readManifest } from "./manifest.ts";
import { type Frame, isOwn, type Places, placesIn } from "./places.ts";
import type { PluginProblem } from "./problem.ts";

export type { PluginProblem } from "./problem.ts";

const NAMESPACE = /^[a-z][a-z0-9_-]{0,63}$/;
const MAX_MANIFEST_BYTES = 2 ** 20;

export interface Plugin extends Toolset, Manifest {
  name: string;
  /** A hash of the bundled code. */
  version: string;
}

type Loading = Promise<{ plugin: Plugin } | { problem: PluginProblem }>;

/** Takes a plugin's file, its folder or that folder's index file. Never rejects. */
export function loadPlugin(path: string, sandbox: Sandbox): Loading {
  const [source, ...rivals] = sourcesNamedBy(path);
  if (source) return loadSource(source, rivals, sandbox, () => {});
  const message = `There is no plugin at ${path}. A plugin is a .ts or .js file, or a folder with an index.ts or index.js.`;
  return Promise.resolve({ problem: { message } });
}

/** `rivals` are other files that claim the same name. */
export async function loadSource(
  source: PluginSource,
  rivals: PluginSource[],
  sandbox: Sandbox,
  onRead: OnRead,
): Loading {
  const problem = (found: PluginProblem) => ({ problem: { file: shownEntry(source), ...found } });
  if (!NAMESPACE.test(source.name)) {
    const rule = 'Use up to 64 lower-case letters, digits, "_" and "-", starting with a letter.';
    return problem({ message: `"${source.name}" cannot be a toolset's name. ${rule}` });
  }
  if (rivals.length > 0) {
    const files = [source, ...rivals].map(shownEntry).join(" and ");
    return problem({ message: `${files} each claim to be the toolset "${source.name}". Keep only one.` });
  }
  try {
    const bundle = await bundlePlugin(source, onRead);
    if ("problem" in bundle) return problem(bundle.problem);
    const program = { id: createHash("sha256").update(bundle.code).digest("hex"), code: bundle.code };
    const places = placesIn(bundle);
    const manifest = await describe(program, places, sandbox);
    if ("message" in manifest) return problem(manifest);
    return { plugin: createPlugin(source.name, manifest, program, places, sandbox) };
  } catch (error) {
    return problem({ message: `The plugin cannot be read: ${Reflect.get(Object(error), "code") ?? String(error)}` });
  }
}

async function describe(program: Program, places: Places, sandbox: Sandbox): Promise<Manifest | PluginProblem> {
  const result = await sandbox.run({ program, message: {}, maxOutputBytes: MAX_MANIFEST_BYTES });
  if (result.kind !== "returned") {
    const frame = topFrame(places.frames(result.stack ?? ""));
    return { message: result.message, ...(frame && { file: frame.file, line: frame.line, column: frame.column }) };
  }
  try {
    return await readManifest(result.value);
  } catch (error) {
    if (error instanceof ManifestError) return { message: error.message, ...places.ofField(error.path) };
    throw error;
  }
}

function createPlugin(name: string, manifest: Manifest, program: Program, places: Places, sandbox: Sandbox): Plugin {
  const toolNames = new Set(manifest.tools.map((tool) => tool.name));
  return {
    ...manifest,
    name,
    version: program.id.slice(0, 16),
    list: async () => manifest.tools,
    async call(tool, input, { agent, identity, thread, config, idempotencyKey, link, maxOutputBytes, signal }) {
      if (!toolNames.has(tool)) return { status: "error", message: `The plugin ${name} has no tool "${tool}".` };
      const message = { tool, input, context: { agent, identity, thread, config, idempotencyKey } };
      const result = await sandbox.run({ program, message, maxOutputBytes, link, signal });
      return result.kind === "returned" ? { status: "ok", output: result.value } : report(result, places, link);
    },
    // A plugin holds nothing of its own, and its calls in flight are left to finish.
    close: async () => {},
  };
}

function report({ kind, message, stack }: Failure, places: Places, link: CallContext["link"]): ToolOutcome {
  const frames = stack ? places.frames(stack) : [];
  const top = topFrame(frames);
  const trace = frames.map((frame) => `    at ${frame.functionName ?? "<anonymous>"} (${placeText(frame)})`);
  // The message may quote the call's input or a reply, so it goes to the thread and stays out of the log.
  const heading = kind === "threw" ? "A call threw" : "A call was stopped";
  if (kind !== "refused" || top) link.log("error", [heading, ...trace].join("\n"));
  return {
    status: kind === "stopped" ? "interrupted" : "error",
    message: top ? `${message} (at ${placeText(top)})` : message,
  };
}

/** The author's own line says more than a library's. */
function topFrame(frames: Frame[]): Frame | undefined {
  return frames.find(isOwn) ?? frames[0];
}

function placeText({ file, line, column }: Frame): string {
  return `${file}:${line}:${column}`;
}
