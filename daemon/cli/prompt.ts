import { createInterface } from "node:readline";
import type { Cli } from "./cli.ts";

/** Reads lines from a terminal or a pipe. `onInterrupt` hears Ctrl-C while no question is open. */
export function openPrompt(cli: Cli, onInterrupt: () => void) {
  const { stdin, stdout } = cli.host;
  const terminal = stdin.isTTY === true && stdout.isTTY === true;
  const reader = createInterface({ input: stdin, output: stdout, terminal, crlfDelay: Infinity });
  const unread: string[] = [];
  let [isClosed, isAsking] = [false, false];
  let wake = () => {};
  const interrupt = () => (isAsking ? reader.close() : onInterrupt());
  const stopListening = cli.onSignal("SIGINT", interrupt);
  reader.on("SIGINT", interrupt);
  reader.on("line", (line) => {
    unread.push(line);
    wake();
  });
  reader.on("close", () => {
    isClosed = true;
    wake();
  });

  return {
    /** Gives nothing once the input has ended. With `fresh`, what a person typed before seeing the question is no answer. */
    async ask(question: string, { fresh = false } = {}): Promise<string | undefined> {
      const earlier = fresh && terminal ? unread.splice(0) : [];
      if (fresh && terminal && !isClosed) reader.write(null, { ctrl: true, name: "u" });
      reader.setPrompt(question);
      if (isClosed) cli.write(question);
      else reader.prompt(true);
      isAsking = true;
      if (unread.length === 0 && !isClosed) await new Promise<void>((resolve) => (wake = resolve));
      isAsking = false;
      const line = unread.shift();
      // Nobody echoes what comes from a pipe.
      if (!stdin.isTTY || line === undefined) cli.print(line);
      unread.unshift(...earlier);
      return line;
    },

    close(): void {
      stopListening();
      reader.close();
    },
  };
}
export type Prompt = ReturnType<typeof openPrompt>;
