import { extname } from "node:path";
import { fileURLToPath } from "node:url";

/** Bundles one of the modules in guest/, which is TypeScript in the source tree and JavaScript in the build. */
export async function bundleGuest(name: "prelude" | "expressions"): Promise<string> {
  const { build } = await import("esbuild");
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(`./guest/${name}${extname(import.meta.url)}`, import.meta.url))],
    bundle: true,
    write: false,
    format: "esm",
    target: "es2023",
    // QuickJS keeps each function's text, and each byte of it is copied back after every call.
    minifyWhitespace: true,
    tsconfigRaw: "{}",
    logLevel: "silent",
  });
  return outputFiles.map((file) => file.text).join("");
}
