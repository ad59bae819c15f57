import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pluginTemplate } from "../../../plugins/authoring/template.ts";
import { loadOrFail, openSandbox, outputOf, writeFiles } from "../sandbox/harness.ts";

const ROOT = join(import.meta.dirname, "../../..");

test("the template runs as it is, with no node_modules", async () => {
  const plugin = await loadOrFail(join(writeFiles({ "crm.ts": pluginTemplate("crm") }), "crm.ts"), openSandbox());
  assert.deepEqual(await outputOf(plugin, "greet", { name: "world" }), { greeting: "Hello, world!" });
});

const TYPED = `
import { defineToolset } from "writd/plugin";
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
export default defineToolset({
  tools: {
    typed: {
      input: {
        type: "object",
        properties: {
          region: { enum: ["eu", "us"] },
          limit: { type: "integer", default: 5 },
          note: { type: ["string", "null"] },
          items: { type: "array", items: { type: "object", properties: { id: { type: "string" } }, required: ["id"] } },
        },
        required: ["region"],
      },
      run(input, ctx) {
        type Expected = { region: "eu" | "us"; limit: number; note?: string | null; items?: { id: string }[] };
        const same: [Same<typeof input, Expected>, Same<typeof ctx.agent.name, string>] = [true, true];
        return same;
      },
    },
    // @ts-expect-error
    misspelt: { effect: "raed", run() {} },
  },
});`;

test("input is typed from its schema, and the template and the examples type-check", () => {
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    allowImportingTsExtensions: true,
    module: "preserve",
    types: [],
    lib: ["es2023", "webworker"],
    paths: { "writd/plugin": [join(ROOT, "plugins/authoring/index.ts")] },
  };
  const folder = writeFiles({
    "tsconfig.json": JSON.stringify({ compilerOptions }),
    "typed.ts": TYPED,
    "crm.ts": pluginTemplate("crm"),
  });
  cpSync(join(ROOT, "config/toolsets"), folder, { recursive: true });
  const { status, stdout } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), ["-p", folder], { encoding: "utf8" });
  assert.deepEqual({ status, stdout }, { status: 0, stdout: "" });
});
