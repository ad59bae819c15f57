/** Each page's commands and programs run in order, in a real shell, against a daemon that serves the quickstart. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { parse } from "yaml";
import { runWrit } from "../support/cli.ts";
import { EXAMPLE_PLUGINS, useDaemon } from "../support/daemon.ts";
import { allBlocksIn, PAGES, readPage } from "./pages.ts";
import { QUICKSTART, SCENES, type Scene } from "./scenes.ts";
import { openShell } from "./shell.ts";

const daemon = useDaemon({ toolsets: EXAMPLE_PLUGINS });

const USUAL_URL = "http://127.0.0.1:7420";

/** These set up a machine or a checkout, and are no part of Writ. */
const NOT_RUN = /^(\w+=\S+ )*(useradd|systemctl|cp|npm) /;

/** The examples that show a failure. */
const FAILING = /\| writ verify/;

interface Example {
  command: string;
  /** What a transcript says that it prints. */
  shown?: string;
  /** A program, which the command is to find as `example.EXTENSION`. */
  source?: { extension: string; text: string };
}

function examplesIn({ language, text }: { language: string; text: string }): Example[] {
  if (language === "sh") return [...text.matchAll(/^(?:.*\\\n)*.+/gm)].map(([command]) => ({ command }));
  if (language === "console") {
    return [...text.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm)].map(([, command, shown]) => ({ command, shown }));
  }
  if (language !== "ts" && language !== "js") return [];
  return text.includes("defineToolset")
    ? [{ command: "writ plugin check example.ts", source: { extension: "ts", text } }]
    : [{ command: 'WRIT_API_KEY="$WRIT_API_KEY" node example.mjs', source: { extension: "mjs", text } }];
}

/** Leaves out what differs from one run to the next. */
const steady = (text: string) =>
  text
    .replaceAll(daemon.url(), USUAL_URL)
    .replace(/\b(turn|wait)_\w{20}\b/g, "$1_ID")
    .replace(/\d{4}-\d\d-\d\dT[\d:]{8}(\.\d+)?Z/g, "TIME")
    .replace(/(?<=writ-link\.ws_)\S+/, "…")
    .replace(/\(\d+(\.\d+)? [KM]iB\)/, "(SIZE)")
    .replace(/\S*\/var\/lib/, "/var/lib");

/** Each page has a workspace of its own, but for the one that backs up the whole daemon. */
async function sceneFor(page: string, context: TestContext): Promise<Scene> {
  const own = page === "docs/operations.md" ? undefined : await daemon.workspace();
  if (own) context.after(() => daemon.admin.delete(`/v1/workspaces/${own.id}`));
  await own?.post("/v1/toolsets", { name: "billing", kind: "plugin" });
  const api = own ?? daemon.admin;
  await api.post("/v1/apply", parse(QUICKSTART));
  // An example may add a model, and no test may ask it anything.
  await api.patch("/v1/profiles/support", { models: ["builtin/script"] });
  await api.agent({ name: "helper" });
  const { key } = await api.post("/v1/api-keys", { name: "reader" });
  const shell = openShell(context, daemon, own?.name ?? "default");
  // They are not exported, so that `writ` goes on using the socket.
  await shell.run(`WRIT_URL=${USUAL_URL} WRIT_API_KEY=${key}`);
  return { api, shell, daemon };
}

async function run({ command, source }: Example, scene: Scene) {
  let line = command.replace(/ \/(etc|var)\//g, " ./$1/");
  for (const [pattern, prepare] of SCENES) {
    const replacement = pattern.test(line) && (await prepare(scene));
    if (typeof replacement === "string") line = line.replace(pattern, replacement);
  }
  if (source) {
    const path = join(scene.shell.folder, `example.${source.extension}`);
    writeFileSync(path, source.text.replaceAll(USUAL_URL, daemon.url()));
  }
  return scene.shell.run(line);
}

for (const page of PAGES) {
  const examples = allBlocksIn(page)
    .flatMap(examplesIn)
    .filter(({ command }) => !NOT_RUN.test(command));
  if (examples.length === 0) continue;
  test(`the commands in ${page} do as it says`, async (context) => {
    const scene = await sceneFor(page, context);
    for (const example of examples) {
      const { command, shown } = example;
      const { output, code } = await run(example, scene);
      assert.equal(code, FAILING.test(command) ? 1 : 0, `${command}\n${output}`);
      if (shown) assert.equal(steady(output), steady(shown));
      // A call that is refused still ends its turn well.
      else assert.doesNotMatch(output, /: (denied|error):|"status":"failed"/, command);
    }
  });
}

test("each command that the prose mentions exists, with the options that it is given", async () => {
  const mentions = new Set(PAGES.flatMap((page) => readPage(page).match(/(?<=`writ )[a-z][^`]*/g) ?? []));
  assert.ok(mentions.size > 0);
  for (const mention of mentions) {
    const [command] = /^(policy|plugin|model|key) [a-z-]+|^[a-z]+/.exec(mention)!;
    const { stdout } = await runWrit([...command.split(" "), "--help"]);
    assert.ok(stdout.startsWith(`Usage: writ ${command}`), mention);
    for (const option of mention.match(/(?<= )--?[a-z-]+/g) ?? []) assert.match(stdout, new RegExp(` ${option}[ ,]`));
  }
});
