import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { folderWith, runWrit } from "../../support/cli.ts";

test("a new plugin lands in the config's folder, checks and runs, and replaces nothing", async (context) => {
  const cwd = folderWith(context, {
    "writ.yaml": "toolsets: tools",
    "tools/broken/index.js": "export default {\n  tools: {,\n};",
  });
  const writ = (...args: string[]) => runWrit(["plugin", ...args], { cwd });
  assert.match((await writ("new", "crm")).stdout, /^Wrote tools\/crm.ts/);
  const refusals = { crm: /already exists/, broken: /index.js already exists/, web: /built-in/, "../up": /lower-case/ };
  for (const [name, message] of Object.entries(refusals)) assert.match((await writ("new", name)).stderr, message);

  const checked = await writ("check", "tools/crm.ts", "broken");
  assert.equal(checked.code, 1);
  assert.match(checked.stdout, /^crm \(version \w+\) has 1 tool, and reaches no host.\n +crm.greet +read /);
  assert.match(checked.stderr, /^tools\/broken\/index.js:2:11: /);

  const ran = await writ(
    "run",
    "tools/crm.ts",
    "greet",
    '{"name":"world"}',
    "--context",
    '{"agent":{"name":"support"}}',
  );
  assert.deepEqual([ran.json(), ran.stderr], [{ greeting: "Hello, world!" }, "Called by support\n"]);
  assert.match((await writ("run", "crm", "greet")).stderr, /does not fit the tool's schema: name is required/);
});

test("a trial run reaches only the declared hosts, with a token that the plugin never sees", async (context) => {
  const server = createServer((request, response) => response.end(request.headers.authorization)).listen(
    0,
    "127.0.0.1",
  );
  await once(server, "listening");
  context.after(() => server.close());
  const seen: unknown[] = [];
  server.on("request", ({ headers }) => seen.push(headers.authorization));
  const host = `127.0.0.1:${(server.address() as any).port}`;
  const source = (hosts: string[]) =>
    `\ufeffexport default {\r\n hosts: ${JSON.stringify(hosts)}, tools: { get: { run: async () => (await fetch("http://${host}/")).text() } } };`;
  const options = {
    cwd: folderWith(context, { "open.js": source([host]), "shut.js": source([]) }),
    env: { KEY: "a-long-secret" },
  };

  const open = await runWrit(["plugin", "run", "open.js", "get", "--token-env", "KEY"], options);
  assert.equal(open.code, 0, open.stderr);
  assert.doesNotMatch(open.stdout, /a-long-secret/);
  const shut = await runWrit(["plugin", "run", "shut.js", "get"], options);
  assert.equal(shut.code, 1);
  assert.match(shut.stderr, /is not among the hosts/);
  assert.deepEqual(seen, ["Bearer a-long-secret"]);
});
