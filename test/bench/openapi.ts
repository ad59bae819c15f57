/** GitHub's whole API as a toolset: how long it takes to register, and what its tools add to each turn. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { serveOnLoopback } from "../support/plain-link.ts";
import { load, median, report, timeMs, withDaemon } from "./harness.ts";
import { type RunTurn, withModel, writAgent } from "./workload/workload.ts";

const DOCUMENT = new URL(import.meta.resolve("@octokit/openapi/generated/api.github.com.json"));

/** The agents take turns, so that whatever else the machine is doing falls on both alike. */
async function medianLatenciesMs(agents: RunTurn[], count: number): Promise<number[]> {
  const { latenciesMs } = await load({ count }, (index) => agents[index % agents.length]());
  return agents.map((_, agent) => median(latenciesMs.filter((_, index) => index % agents.length === agent)));
}

export default async function () {
  const document = readFileSync(DOCUMENT);
  const server = await serveOnLoopback((_request, response) => response.end(document));
  await withModel((baseUrl) =>
    withDaemon({}, async (daemon) => {
      const { admin } = daemon;
      const toolset = { name: "github", kind: "openapi", spec: server.url, baseUrl: server.url };
      const registerMs = await timeMs(() => admin.post("/v1/toolsets", toolset));
      const { toolCount } = await admin.get("/v1/toolsets/github");
      assert.ok(toolCount > 1000);
      report(`Registering ${toolCount} operations`, registerMs, "ms", { atMost: 5000 });

      const [few, many] = [
        await writAgent(daemon, baseUrl, "builtin", "few"),
        await writAgent(daemon, baseUrl, "builtin", "many"),
      ];
      const { allow } = await admin.get("/v1/roles/many");
      await admin.patch("/v1/roles/many", { allow: [...allow, "tool:workspace:github.*"] });
      report("The first turn with all of them, which freezes them", await timeMs(many.runTurn), "ms");
      const statuses = (await many.agent.results(await many.agent.run("Go"))).map(({ status }) => status);
      assert.deepEqual(statuses, ["ok", "ok"]);

      await medianLatenciesMs([few.runTurn, many.runTurn], 500);
      const [fewMs, manyMs] = await medianLatenciesMs([few.runTurn, many.runTurn], 2000);
      report("A turn without them", fewMs, "ms");
      report("What they add to a turn", manyMs - fewMs, "ms", { atMost: 1 });
    }),
  ).finally(server.close);
}
