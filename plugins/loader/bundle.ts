/** Turns a plugin's files into one module, reading nothing that is not the plugin's own. */

import { isUtf8 } from "node:buffer";
import { readFile, realpath } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { basename, dirname, join, resolve, sep } from "node:path";
import type { Plugin as BundlerPlugin, Message } from "esbuild";
import type { PluginSource } from "./discovery.ts";
import type { PluginProblem } from "./problem.ts";

const AUTHORING_MODULE = "export const defineToolset = (toolset) => toolset;";

export interface Bundle {
  code: string;
  sourceMap: string;
  /** Turns a path in the source map into the one that people are shown. */
  shownPath: (path: string) => string;
}

/** Told of each path that the outcome depends on, before it is read. */
export type OnRead = (path: string) => void;

export async function bundlePlugin(source: PluginSource, onRead: OnRead): Promise<Bundle | { problem: PluginProblem }> {
  const { build } = await import("esbuild");
  const entry = await realpath(source.entry);
  const root = source.folder ? await realpath(source.folder) : entry;
  // Paths in the bundle are relative to this, which is what keeps its hash the same on every machine.
  const workingFolder = dirname(entry);
  const shownPath = (path: string) => {
    if (path === basename(entry) && !source.folder) return basename(source.entry);
    return join(source.folder ? source.name : "", /^(\/|\.\.\/)/.test(path) ? basename(path) : path);
  };
  try {
    const { outputFiles } = await build({
      entryPoints: [entry],
      absWorkingDir: workingFolder,
      outfile: "bundle.js",
      bundle: true,
      write: false,
      format: "esm",
      platform: "browser",
      target: "es2023",
      sourcemap: "external",
      sourcesContent: false,
      legalComments: "none",
      tsconfigRaw: "{}",
      logLevel: "silent",
      plugins: [confinement(root, onRead)],
    });
    const output = (name: string) => outputFiles.find((file) => basename(file.path) === name)?.text ?? "";
    return { code: output("bundle.js"), sourceMap: output("bundle.js.map"), shownPath };
  } catch (error) {
    const [first]: Message[] = Reflect.get(Object(error), "errors") ?? [];
    if (!first) throw error;
    const missing = /^Could not resolve "(.*)"$/.exec(first.text)?.[1];
    const message = missing ? explainMissing(missing, source) : first.text;
    if (!first.location) return { problem: { message } };
    const { file, line, column, lineText } = first.location;
    if (missing?.startsWith(".")) onRead(dirname(resolve(workingFolder, dirname(file), missing)));
    const characters = Buffer.from(lineText).subarray(0, column).toString().length;
    return { problem: { message, file: shownPath(file), line, column: characters + 1 } };
  }
}

/** esbuild knows extensions in lower case only. */
const loaderFor = (path: string) => (/\.m?ts$/i.test(path) ? "ts" : /\.m?js$/i.test(path) ? "js" : "default");

function confinement(root: string, onRead: OnRead): BundlerPlugin {
  const refuse = (text: string) => ({ errors: [{ text }] });
  return {
    name: "writ",
    setup(build) {
      build.onResolve({ filter: /^writd\/plugin$/ }, () => ({ path: "plugin", namespace: "writd" }));
      build.onLoad({ filter: /^/, namespace: "writd" }, () => ({ contents: AUTHORING_MODULE }));
      build.onResolve({ filter: /^(https?:)?\/\// }, ({ path }) =>
        refuse(`"${path}" cannot be imported from the network. Install it in the plugin's folder.`),
      );
      // The check is made on loading, because an import with a wildcard is never offered for resolving.
      build.onLoad({ filter: /^/, namespace: "file" }, async ({ path }) => {
        const real = await realpath(path).catch(() => undefined);
        // A module that a package's "browser" field switches off has no file, and esbuild makes it empty.
        if (real === undefined) return undefined;
        if (real !== root && !real.startsWith(root + sep)) {
          return refuse(
            `${basename(path)} is outside the plugin. A plugin with several files or with packages is a folder ` +
              "that holds index.ts, its other files and its own node_modules.",
          );
        }
        if (real !== root) onRead(dirname(real));
        onRead(real);
        const contents = await readFile(real);
        if (isUtf8(contents) && !contents.subarray(0, 2).includes(0)) return { contents, loader: loaderFor(path) };
        return refuse(`${basename(path)} is not UTF-8 text. Save it as UTF-8.`);
      });
    },
  };
}

function explainMissing(specifier: string, { name }: PluginSource): string {
  if (specifier.startsWith("node:") || isBuiltin(specifier)) {
    return `"${specifier}" is part of Node.js, which the sandbox lacks. Use web APIs such as fetch and crypto.`;
  }
  if (/^[./]/.test(specifier)) return `"${specifier}" was not found.`;
  return `The package "${specifier}" was not found. Install it in ${name}/node_modules, beside ${name}/index.ts.`;
}
