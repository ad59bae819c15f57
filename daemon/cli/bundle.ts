/**
 * A step of the build, after `tsc`: joins the compiled modules of the `writ` command into fewer files. Finding and
 * reading hundreds of them, half of them TypeBox's, would otherwise take a third of the daemon's start.
 */

import { readdir, readFile, rm } from "node:fs/promises";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";

const folder = import.meta.dirname;

/** A module finds workers and files by its own address, so it keeps the one that it had. */
const keepAddresses: Plugin = {
  name: "keep-addresses",
  setup(bundler) {
    bundler.onLoad({ filter: /\.js$/ }, async ({ path }) => {
      const address = `new URL(${JSON.stringify(relative(folder, path))}, import.meta.url).href`;
      return { contents: (await readFile(path, "utf8")).replaceAll("import.meta.url", address) };
    });
  },
};

for (const name of await readdir(folder)) if (name.startsWith("chunk-")) await rm(join(folder, name));
await build({
  // The others are the same daemon and command as functions, for `npm test` to call in its own processes.
  entryPoints: {
    writ: join(folder, "writ.js"),
    daemon: join(folder, "../main.js"),
    program: join(folder, "program.js"),
  },
  outdir: folder,
  allowOverwrite: true,
  bundle: true,
  // What a command imports on first use stays in a file of its own.
  splitting: true,
  chunkNames: "chunk-[name]-[hash]",
  format: "esm",
  platform: "node",
  packages: "external",
  alias: { typebox: fileURLToPath(import.meta.resolve("typebox")) },
  plugins: [keepAddresses],
});
