/** What the manual shows is what a daemon does. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { WorkspaceFile } from "../../daemon/control/apply.ts";
import { ERRORS } from "../../daemon/errors.ts";
import { loadSettings } from "../../daemon/files/config.ts";
import { Settings } from "../../daemon/settings.ts";
import { folderWith, writFor } from "../support/cli.ts";
import { EXAMPLE_PLUGINS, useDaemon } from "../support/daemon.ts";
import { ONE_OPERATION } from "../support/upstream.ts";
import { blocksIn, PAGES, ROOT, tableUnder } from "./pages.ts";

const daemon = useDaemon({ toolsets: EXAMPLE_PLUGINS });

const YAML_BLOCKS = PAGES.flatMap((page) => blocksIn(page, "yaml").map((text) => ({ page, text, value: parse(text) })));
const variablesIn = (text: string) =>
  Object.fromEntries([...text.matchAll(/\$\{(\w+)/g)].map(([, name]) => [name, "a-test-value"]));

/** Makes a whole workspace file of an example that shows only a part. It gives nothing for any other kind of YAML. */
function workspaceFileOf(example: any): object | undefined {
  if (example[0]?.op) return { roles: [{ name: "example", allow: [{ tool: "tool:*", where: example }] }] };
  if (example.hooks) return { profiles: [{ name: "example", models: ["builtin/script"], ...example }] };
  if (!(Object.keys(example)[0] in WorkspaceFile.properties)) return undefined;
  const { agents = [], models = [], toolsets = [] } = example;
  // A test fetches nothing, so a document's address gives way to a document.
  const spec = { ...ONE_OPERATION, servers: [{ url: "https://api.example.com" }] };
  return {
    profiles: agents.map(({ profileId }: any) => ({ name: profileId, models: ["builtin/script"] })),
    connections: models.map(({ connection, baseUrl }: any) => ({
      name: connection,
      hosts: [new URL(baseUrl).host],
      auth: { type: "bearer", token: "a-test-value" },
    })),
    ...example,
    toolsets: toolsets.map((toolset: any) => (toolset.spec ? { ...toolset, spec } : toolset)),
  };
}

test("each YAML example is accepted as the kind of file that it is", async (context) => {
  const workspace = await daemon.workspace();
  assert.ok(YAML_BLOCKS.length > 0);
  for (const { page, text, value } of YAML_BLOCKS) {
    const file = workspaceFileOf(value);
    const cwd = folderWith(context, { "example.yaml": file ? JSON.stringify(file) : text });
    const env = variablesIn(text);
    if (file) {
      const { code, stderr } = await writFor(daemon, workspace, { cwd, env })(
        "apply",
        "-f",
        "example.yaml",
        "--dry-run",
      );
      assert.equal(code, 0, `${page}: ${stderr}`);
    } else if (value.tests) {
      const quickstart = join(ROOT, "config/quickstart.yaml");
      const { code, stdout } = await writFor(daemon, undefined, { cwd })(
        "policy",
        "test",
        "example.yaml",
        "-f",
        quickstart,
      );
      assert.equal(code, 0, `${page}: ${stdout}`);
    } else if (Object.keys(value)[0] in Settings.properties) {
      await loadSettings({ config: join(cwd, "example.yaml"), cwd, env, flags: {} });
    } else assert.ok(value.scrape_configs, `${page} has YAML of an unknown kind:\n${text}`);
  }
});

test("the table of errors is the API's", () => {
  assert.deepEqual(
    tableUnder("docs/api.md", "Errors"),
    Object.entries(ERRORS).map(([code, [status, meaning]]) => [String(status), code, meaning.replaceAll("`", "")]),
  );
});

test("the table of built-in tools is the catalog's", async () => {
  const listed = tableUnder("docs/concepts.md", "Built-in tools").flatMap(([namespace, names]) =>
    names.split(", ").map((name) => `tool:builtin:${namespace}.${name}`),
  );
  const { data } = await (await daemon.workspace()).get("/v1/tools");
  assert.deepEqual(
    listed.sort(),
    data.map(({ id }: any) => id),
  );
});

test("the table of limits gives each one's default", () => {
  assert.deepEqual(
    Object.fromEntries(
      tableUnder("docs/settings.md", "Limits").map(([name, shown]) => [name, Number.parseInt(shown, 10)]),
    ),
    Object.fromEntries(Object.entries(daemon.settings.limits).map(([name, value]) => [`limits.${name}`, value])),
  );
});
