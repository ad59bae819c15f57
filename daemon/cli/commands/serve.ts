import { examples, type Register } from "../cli.ts";

export const registerServe: Register = (program, cli) => {
  program
    .command("serve")
    .description("run the daemon")
    .option("--toolsets <dir>", "the folder of plugins (default: ./toolsets)")
    .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
    .option("--port <number>", "the port; 0 takes any free one (default: 7420)")
    .option("--workers <number>", "threads that run agents")
    .option("--apply <file>", "a workspace file to apply at start and on SIGHUP")
    .addHelpText(
      "after",
      `\nEach flag is also a key in writ.yaml and a variable, such as WRIT_PORT.\n${examples(
        "writ serve",
        "writ serve --data /var/lib/writ --apply workspace.yaml",
      )}`,
    )
    .action(async (flags: Record<string, string>) => {
      const { serve } = await import("../serve.ts");
      await serve(cli, { ...flags, data: cli.options.data });
    });
};
