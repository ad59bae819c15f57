/** A sandbox thread. It serves one Piscina task for its whole life, and takes its commands from that task's port. */

import { on } from "node:events";
import { compileEngine } from "./engine.ts";
import type { ThreadCommand, ThreadReply, ThreadSetup } from "./protocol.ts";
import { Runner } from "./runner.ts";

export default async function serve(setup: ThreadSetup): Promise<void> {
  const runner = new Runner(await compileEngine(setup.limits.memoryBytes), setup);
  const reply = (message: ThreadReply) => setup.port.postMessage(message);
  reply({ kind: "ready" });
  for await (const [message] of on(setup.port, "message")) {
    const command: ThreadCommand = message;
    if (command.kind === "drop") runner.drop(command.call);
    else reply(await runner.run(command));
  }
}
