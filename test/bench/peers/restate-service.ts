import { createServer } from "node:http2";
import { runLoop } from "./agent-loop.ts";

// The SDK needs this, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const parts: any = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};
const restate = await import("@restatedev/restate-sdk");

const thread = restate.object({
  name: "Thread",
  handlers: {
    async turn(context, input: string) {
      const messages = (await context.get("messages")) ?? [];
      const output = await runLoop(messages, input, (name, work) => context.run(name, work));
      context.set("messages", messages);
      return output;
    },
  },
});

createServer(restate.createEndpointHandler({ services: [thread] })).listen(Number(process.env.PORT), "127.0.0.1");
