/** What the manual's examples take for granted, beyond the quickstart: files, earlier turns and variables. */

import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { agentClient, call, type TestDaemon } from "../support/daemon.ts";
import { settledTurns } from "../support/eventually.ts";
import { blocksIn, ROOT } from "./pages.ts";
import type { Shell } from "./shell.ts";

export interface Scene {
  api: TestDaemon["admin"];
  shell: Shell;
  daemon: TestDaemon;
}

export const QUICKSTART = readFileSync(join(ROOT, "config/quickstart.yaml"), "utf8");

const DRAFT = `roles:
  - name: refunds
    allow:
      - tool: tool:workspace:billing.refund
        where:
          - { path: input.regoin, op: eq, value: eu }
profiles: [{ name: support, models: [builtin/script], roleIds: [refunds] }]
agents: [{ name: support, profileId: support }]
`;

const refund = (order: string, region: string, amount: number) => call("billing.refund", { order, region, amount });
const agentNamed = async ({ api }: Scene, name: string) => agentClient(api, await api.get(`/v1/agents/${name}`));
const ask = async (scene: Scene, ...lines: string[]) => (await agentNamed(scene, "support")).run(lines.join("\n"));
const write = ({ shell }: Scene, name: string, content: string) => writeFileSync(join(shell.folder, name), content);

/** Each runs before a command that matches. It may give the text that is to replace the match. */
export const SCENES: [RegExp, (scene: Scene) => unknown][] = [
  [/ANTHROPIC_API_KEY/, ({ shell }) => shell.run("export ANTHROPIC_API_KEY=a-test-value")],
  [/curl -T index.html/, (scene) => write(scene, "index.html", "<h1>Report</h1>")],
  [/lint -f draft.yaml/, (scene) => write(scene, "draft.yaml", DRAFT)],
  [
    /apply -f workspace.yaml --dry-run/,
    (scene) => {
      write(scene, "workspace.yaml", blocksIn("docs/workspace-files.md", "yaml")[0]);
      return scene.shell.run("export CRM_TOKEN=a-test-value");
    },
  ],
  [
    /what-if -f next.yaml/,
    async (scene) => {
      const widened = QUICKSTART.replace("op: eq, value: eu", "op: in, value: [eu, us]");
      write(scene, "next.yaml", widened.replaceAll("100", "50"));
      await ask(scene, refund("A1", "eu", 20), refund("A2", "us", 45), refund("A4", "eu", 30));
      await ask(scene, refund("A3", "eu", 80));
    },
  ],
  [/(?<=get receipt )turn_\w+/, async (scene) => (await ask(scene, refund("A2", "us", 45), refund("A1", "eu", 20))).id],
  [/WAIT_ID/, async (scene) => (await settledTurns(scene.api, await agentNamed(scene, "editor"), 1))[0].waits[0].id],
  [
    /\$THREAD/,
    async ({ api, shell }) => {
      const [{ threadId }] = (await api.get("/v1/turns")).data;
      // A stream lasts as long as its thread. A failure here shows as the command's own.
      void shell
        .until(/^id: 3$/m)
        .then(() => api.delete(`/v1/agents/support/threads/${threadId}`))
        .catch(() => {});
      return threadId;
    },
  ],
  [
    /status --data \S+/,
    ({ shell, daemon }) => {
      mkdirSync(join(shell.folder, "var/lib"), { recursive: true });
      symlinkSync(daemon.settings.data, join(shell.folder, "var/lib/writ"));
    },
  ],
  [/writ backup/, (scene) => ask(scene, refund("A3", "eu", 200))],
  [/writ restore/, ({ shell }) => rmSync(join(shell.folder, "var/lib/writ"))],
];
