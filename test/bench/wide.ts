/** Every route, built-in tool, toolset kind and command, on a small workspace and on one ten times its size. */

import { median, report, withDaemon } from "./harness.ts";
import { commandNames, useCommands } from "./wide/commands.ts";
import { useRoutes } from "./wide/routes.ts";
import { useTools } from "./wide/tools.ts";
import { fill, PLUGIN, startOutside, type World } from "./wide/world.ts";

/** The first is left out, since it loads code and builds indexes. */
const ROUNDS = 4;
/** Rows in each list. */
const SHOWN = Number(process.env.SHOWN ?? 12);

async function checkCovered({ daemon, routes, timings }: World): Promise<void> {
  const { paths } = await daemon.admin.get("/openapi.json");
  const { data: tools } = await daemon.admin.get("/v1/tools?limit=1000");
  const kinds = paths["/v1/toolsets"].post.requestBody.content["application/json"].schema.properties.kind.enum;
  const missed = [
    ...routes.map(({ name }) => name),
    ...tools.flatMap(({ id }) => (id.startsWith("tool:builtin:") ? [id.replace(":builtin:", " ")] : [])),
    ...kinds.map((kind: string) => `toolset ${kind}`),
    ...(await commandNames()),
  ].filter((name) => !timings.has(name));
  if (missed.length > 0) throw new Error(`These are not timed: ${missed.join(", ")}`);
}

async function measure(scale: number): Promise<Map<string, number>> {
  const outside = await startOutside(scale);
  const settings = {
    egress: { allow: [new URL(outside.url).host] },
    search: { provider: "searxng", url: outside.url },
  };
  return withDaemon({ settings, plugins: { "echo.js": PLUGIN } }, async (daemon) => {
    const world = await fill(daemon, outside, scale);
    for (let round = 0; round < ROUNDS; round++) {
      for (const use of [useRoutes, useTools, useCommands]) await use(world, `new-${round}`);
      if (round > 0) continue;
      await checkCovered(world);
      world.timings.clear();
    }
    return new Map([...world.timings].map(([name, timesMs]) => [name, median(timesMs)]));
  }).finally(() => outside.close());
}

export default async () => {
  const [small, large] = [await measure(1), await measure(10)];
  report("things timed", large.size, "");
  report("the median of them, small", median([...small.values()]), "ms");
  report("the median of them, large", median([...large.values()]), "ms");
  const rows = [...large].map(([name, ms]) => ({ name, ms, smallMs: small.get(name)! }));
  const show = (title: string, order: (row: (typeof rows)[number]) => number) => {
    console.log(`\n  ${title}`);
    for (const { name, ms, smallMs } of rows.toSorted((left, right) => order(right) - order(left)).slice(0, SHOWN))
      report(name, ms, `ms, ${(ms / smallMs).toFixed(1)} times the small one's`);
  };
  show("The slowest, on the large workspace", ({ ms }) => ms);
  // Below a few milliseconds, a ratio is noise.
  show("Those that grow most", ({ ms, smallMs }) => ms / Math.max(smallMs, 3));
};
