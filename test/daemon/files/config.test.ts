import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { loadSettings } from "../../../daemon/files/config.ts";
import { Settings } from "../../../daemon/settings.ts";
import { folderWith } from "../../support/cli.ts";

function load(context: any, config: string, env = {}, flags = {}) {
  const cwd = folderWith(context, { "etc/writ.yaml": config });
  return Object.assign(loadSettings({ config: "etc/writ.yaml", cwd, env, flags }), { cwd });
}

test("a flag beats a variable, which beats the file, which beats the default", async (context) => {
  const env = {
    WRIT_PORT: "2",
    WRIT_WORKERS: "2",
    WRIT_HOST: "",
    WRIT_LIMITS_TOOL_SECONDS: "5",
    WRIT_EGRESS_ALLOW: "a, b:80",
  };
  const settings = await load(context, "port: 1\nworkers: 1\nhost: localhost\nlimits: { drainSeconds: 7 }", env, {
    port: "3",
  });
  const { port, workers, host, limits, egress, search } = settings;
  assert.deepEqual([port, workers, host, search], [3, 2, "localhost", undefined]);
  assert.deepEqual([limits.toolSeconds, limits.drainSeconds, limits.feedDepth], [5, 7, 16]);
  assert.deepEqual(egress.allow, ["a", "b:80"]);
});

test("paths in a config are relative to it, and those in flags and variables to the working folder", async (context) => {
  const loading = load(context, "seed: ../seed.yaml\napply: a.yaml", { WRIT_TOOLSETS: "tools" }, { apply: "b.yaml" });
  const { data, seed, toolsets, apply } = await loading;
  const expected = ["etc/data", "seed.yaml", "tools", "b.yaml"].map((path) => join(loading.cwd, path));
  assert.deepEqual([data, seed, toolsets, apply], expected);
  assert.equal((await load(context, "data: ~/writ")).data, join(homedir(), "writ"));
});

test("a config may hold variables, and empty values", async (context) => {
  const config = "port: ${PORT}\nlimits:\negress:\n  allow:\nsearch:\n  provider: brave\n  apiKey: ${KEY}";
  const { port, search, egress } = await load(context, config, { PORT: "80", KEY: "123" });
  assert.deepEqual([port, search, egress], [80, { provider: "brave", apiKey: "123" }, { allow: [] }]);
  assert.equal((await load(context, "# Nothing yet\n")).port, 7420);
});

test("a bad setting is blamed on where it came from", async (context) => {
  await assert.rejects(
    load(context, "port: 1\nlimits:\n  toolSecs: 5"),
    /etc\/writ.yaml:3: limits.toolSecs: is not a known/,
  );
  await assert.rejects(load(context, "prot:"), /etc\/writ.yaml:1: prot: is not a known/);
  await assert.rejects(load(context, "- port"), /etc\/writ.yaml:1: must be of type object/);
  await assert.rejects(load(context, "port: 1", { WRIT_PORT: "http" }), /WRIT_PORT must be of type integer/);
  await assert.rejects(load(context, "", { WRIT_PORT: "1" }, { port: "70000" }), /--port must be <= 65535/);
  await assert.rejects(load(context, "", {}, { port: "" }), /--port must be of type integer/);
  await assert.rejects(load(context, "", { WRIT_SEARCH_API_KEY: "k" }), /search.provider.* is required/);
});

test("the manual lists every setting, and no other", () => {
  const pathsIn = (schema: any, prefix = ""): string[] =>
    Object.entries(schema.properties).flatMap(([key, member]: any) =>
      member.properties ? pathsIn(member, `${prefix}${key}.`) : [prefix + key],
    );
  const manual = readFileSync(new URL("../../../docs/settings.md", import.meta.url), "utf8");
  const listed = [...manual.matchAll(/^\| `([a-z][\w.]*)` \|/gm)].map(([, path]) => path);
  assert.deepEqual(listed.sort(), pathsIn(Settings).sort());
});
