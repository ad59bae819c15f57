#!/usr/bin/env node
import { runCli } from "./program.ts";

// A reader that has seen enough, as `head` has, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") console.error(`writ: The output cannot be written: ${error.message}`);
  process.exit(error.code === "EPIPE" ? undefined : 1);
});

// A daemon outlives whatever was reading its log.
process.stderr.on("error", () => {});

process.exitCode = await runCli(process.argv.slice(2), process);
