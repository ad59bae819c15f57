/** A stdio MCP server whose tools misbehave on request. Its argument is the one revision that it speaks. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Server } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { type MockTool, mockMcpServer, textResult } from "./mcp-server.ts";

let server: Server;
const tools: MockTool[] = [
  { name: "pid", run: () => textResult(String(process.pid)) },
  { name: "exit", run: () => process.exit(3) },
  {
    name: "hang",
    async run(_input, signal) {
      console.error("hanging");
      await once(signal, "abort");
      console.error("cancelled");
      return textResult("late");
    },
  },
  {
    name: "grow",
    async run() {
      tools.push({ name: "grown" });
      await server.sendToolListChanged();
      return textResult("grown");
    },
  },
  {
    name: "flood",
    async run() {
      const megabyte = "x".repeat(1e6);
      for (let sent = 0; sent < 500; sent++) if (!process.stdout.write(megabyte)) await once(process.stdout, "drain");
      return textResult("all of it was read");
    },
  },
  {
    name: "chatter",
    run() {
      console.log("a banner on the wrong stream");
      console.error(`${"x".repeat(100_000)}\n${"line\n".repeat(1000)}`);
      return textResult("done");
    },
  },
  {
    name: "dig-in",
    run({ port }) {
      process.on("SIGTERM", () => {});
      setInterval(() => {}, 1000);
      spawn(process.execPath, ["-e", `net.connect(${port}, "127.0.0.1")`], { stdio: "ignore" });
      return textResult(String(process.pid));
    },
  },
];

const build = () => (server = mockMcpServer(tools));
if (process.argv[2] === "2026-07-28") serveStdio(build, { legacy: "reject" });
else await build().connect(new StdioServerTransport());
