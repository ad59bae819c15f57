/** Commands run in this process, so their times leave out the start of Node, which `startup` measures. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runWrit, startWrit } from "../../support/cli.ts";
import { call } from "../../support/daemon.ts";
import { times, type World } from "./world.ts";

/** Every command that the help lists, such as `writ policy lint`. */
export async function commandNames(words: string[] = []): Promise<string[]> {
  const { stdout } = await runWrit([...words, "--help"]);
  const listed = stdout.split("\nExamples:")[0].matchAll(/^ {2}(?!help )([a-z][a-z-]*)/gm);
  if (!/^Usage:.*\[command\]/.test(stdout)) return [["writ", ...words].join(" ")];
  return (await Promise.all([...listed].map(([, word]) => commandNames([...words, word])))).flat();
}

export async function useCommands({ daemon, main, time, text, file, scale, outside }: World, name: string) {
  const cwd = join(daemon.folder, name);
  mkdirSync(cwd);
  const save = (path: string, content: string) => writeFileSync(join(cwd, path), content);
  async function writ(command: string, args: string[] = [], { stdin = "", env = {} } = {}) {
    const options = { cwd, stdin, env: { WRIT_DATA: daemon.data, ...env } };
    const done = await time(`writ ${command}`, () => runWrit([...command.split(" "), ...args], options));
    assert.equal(done.code, 0, `${command}: ${done.stdout}${done.stderr}`);
    return done.stdout;
  }
  const parked = (tool: string) => main.run(call(tool, { id: randomUUID() }));

  for (const command of ["status", "console", "waits", "logs", "calls", "policy lint", "export"]) await writ(command);
  save("workspace.yaml", JSON.stringify(file, null, 2).replace(/^\{/, "# The workspace as it stands\n{"));
  await writ("apply", ["-f", "workspace.yaml"]);
  await writ("model add", [`local/${name}`, "--base-url", outside.url]);
  await writ("delete", ["model", `local/${name}`]);
  await writ("get", ["agents"]);
  const key = (await writ("key create", [name, "--agent", "main"])).trim();
  await writ("mcp", ["main", "--url", daemon.url], { env: { WRIT_API_KEY: key, WRIT_DATA: undefined } });

  const { id } = JSON.parse(await writ("run", ["main", text, "--json"]));
  await writ("chat", ["main"], { stdin: `${text}\n` });
  for (const command of ["approve", "deny"]) await writ(command, [(await parked("client.op1")).waits[0].id]);
  await writ("answer", [(await parked("client.op0")).waits[0].id, text]);
  await writ("cancel", [(await parked("client.op0")).id]);
  for (const command of ["suspend", "resume"]) await writ(command, ["agent-0"]);

  for (const command of ["permissions", "policy suggest"]) await writ(command, ["main"]);
  await writ("check", ["main", "memory.set", JSON.stringify({ key: "a", value: text })]);
  const tests = times(10 * scale, () => ({ tool: "memory.get", input: { key: "a" }, expect: "allow" }));
  save("tests.json", JSON.stringify({ agent: "main", tests }));
  await writ("policy test", ["tests.json"]);
  save("change.json", JSON.stringify({ roles: [{ name: "role-0", allow: [] }] }));
  await writ("policy what-if", ["-f", "change.json"]);
  save("receipt.json", JSON.stringify(await daemon.admin.get(`${main.path}/turns/${id}/receipt`)));
  save("keys.json", JSON.stringify(await daemon.admin.get("/v1/signing-keys")));
  await writ("verify", ["receipt.json", "--keys", "keys.json"]);

  await writ("init", ["project"]);
  await writ("plugin new", ["fresh"]);
  const plugin = join(daemon.folder, "toolsets", "echo.js");
  await writ("plugin check", [plugin]);
  await writ("plugin run", [plugin, "op0", JSON.stringify({ text })]);

  await writ("backup", ["backup"]);
  await writ("restore", ["backup", "--data", "restored"]);
  const serving = startWrit(["serve", "--data", "restored", "--port", "0"], { cwd, env: { WRIT_LOG_LEVEL: "silent" } });
  await time("writ serve", () => serving.printed(/http:\/\//));
  serving.signal("SIGTERM");
  await serving.done;
}
