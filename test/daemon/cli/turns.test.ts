import assert from "node:assert/strict";
import { test } from "node:test";
import { runWrit, writFor } from "../../support/cli.ts";
import { call, useSharedDaemon } from "../../support/daemon.ts";
import { inOrder } from "../../support/mock-model.ts";

const daemon = useSharedDaemon();

const ASK = [{ on: "tool.before", tool: "tool:builtin:memory.set", do: "ask", message: "Really?" }];
const SET = call("memory.set", { key: "a", value: 1 });
const WAIT_ID = /wait_\w+/;

async function setUp(profile: object = {}) {
  const workspace = await daemon.workspace();
  const agent = await workspace.agent({ name: "support", ...profile });
  return { workspace, agent, writ: writFor(daemon, workspace) };
}

test("run puts calls and verdicts on stderr, and only the output on stdout", async () => {
  const where = [{ path: "input.key", op: "eq", value: "a" }];
  const { writ } = await setUp({ allow: [{ tool: "tool:builtin:memory.get", where }] });
  const { code, stdout, stderr } = await writ(
    "run",
    "support",
    `${call("memory.get", { key: "a" })}\n${call("memory.get", { key: "b" })}`,
  );
  assert.equal(code, 0);
  assert.match(stderr, /→ memory.get {"key":"a".*\n {2}allowed: role support allows/);
  assert.match(
    stderr,
    /→ memory.get {"key":"b".*\n {2}denied: input.key is "b", but role support needs it to equal "a"/,
  );
  assert.match(stdout, /^memory.get: ok .*\nmemory.get: denied: .*\n$/);
});

test("run reads stdin, keeps to a subject, and shows only its own turn of a thread", async () => {
  const { workspace, writ } = await setUp();
  const first = await writFor(daemon, workspace, { stdin: SET })("run", "support", "-", "--subject", "c-17", "--json");
  assert.equal(first.stderr, "");
  const { threadId, status } = first.json();
  assert.equal(status, "completed");
  assert.equal((await writ("get", "thread", threadId, "--agent", "support", "--json")).json().subject, "c-17");
  const { stderr } = await writ("run", "support", call("memory.get", { key: "a" }), "--thread", threadId);
  assert.match(stderr, /← memory.get ok: .*"value":1/);
  assert.doesNotMatch(stderr, /memory.set/);
});

test("run exits with 1 when the turn fails", async (context) => {
  const { workspace, writ } = await setUp({ models: ["mock"] });
  await workspace.model(context, () => ({ status: 400, message: "No such model" }));
  const { code, stdout, stderr } = await writ("run", "support", "Hello");
  assert.deepEqual([code, stdout], [1, ""]);
  assert.match(stderr, /writ: The turn failed \(model_failed\): .*No such model/);
});

test("an approval is shown with the commands that answer it, which then show the rest of the turn", async () => {
  const { agent, writ } = await setUp({ hooks: ASK });
  const parked = await writ("run", "support", SET);
  const [, id] = /writ approve (\w+)\n {2}writ deny \1\n/.exec(parked.stdout)!;
  assert.match(
    (await writ("waits")).stdout,
    new RegExp(`^${id} {2}support\nWaiting for approval of memory.set {"key":"a".*\n {2}Really`),
  );
  const [{ turnId }] = (await writ("waits", "support", "--json")).json();
  assert.match((await writ("approve", id, "--by", "ops")).stdout, /^Approved memory.set .*\nmemory.set: ok/);
  assert.equal((await agent.events({ id: turnId }, "wait.resolved"))[0].data.by, "ops");
  const again = await writ("deny", id);
  assert.equal(again.code, 1);
  assert.match(again.stderr, /no open wait/);

  const [second] = WAIT_ID.exec((await writ("run", "support", SET)).stdout)!;
  assert.match((await writ("deny", second, "--reason", "Not today")).stdout, /denied: operator refused it: Not today/);
});

test("an approval shows the characters of its input that would draw nothing", async () => {
  const { writ } = await setUp({ hooks: ASK });
  const { stdout } = await writ("run", "support", call("memory.set", { key: "a", value: "é\u200b\u200f\u00a0\u3164" }));
  assert.ok(stdout.includes(String.raw`"é\u200b\u200f\u00a0\u3164"`), stdout);
});

test("a key that may only approve can, and one that is bound to an agent can run and answer", async () => {
  const { workspace, agent } = await setUp({ hooks: ASK });
  const withKey = async (fields: object) => {
    const env = { WRIT_URL: daemon.url(), WRIT_API_KEY: (await workspace.key(fields)).secret };
    return (...args: string[]) => runWrit(args, { env });
  };
  const [approver, app] = [await withKey({ scopes: ["approve"] }), await withKey({ agentId: agent.id })];
  const [approval] = WAIT_ID.exec((await app("run", "support", SET)).stdout)!;
  assert.equal((await app("approve", approval, "--agent", "support")).code, 1);
  assert.match((await approver("waits")).stdout, new RegExp(approval));
  assert.equal((await approver("approve", approval)).code, 0);
  const [question] = WAIT_ID.exec((await app("run", "support", call("wait.ask", { question: "Which?" }))).stdout)!;
  assert.match((await app("answer", question, "[1]", "--parse", "--agent", "support")).stdout, /wait.ask: ok \[1\]/);
});

test("run sits through a short sleep, and with --wait through an approval; Ctrl-C cancels", async () => {
  const { writ } = await setUp({ hooks: ASK });
  assert.match((await writ("run", "support", call("wait.sleep", { seconds: 0.05 }))).stdout, /^wait.sleep: ok/);
  const approved = writ.start("run", "support", SET, "--wait");
  await writ("approve", (await approved.printed(WAIT_ID))[0], "--detach");
  assert.match((await approved.done).stdout, /^memory.set: ok/);

  const interrupted = writ.start("run", "support", SET, "--wait");
  await interrupted.printed(WAIT_ID);
  interrupted.signal("SIGINT");
  assert.equal((await interrupted.done).code, 1);
  assert.equal((await writ("get", "turns", "--json")).json()[0].status, "cancelled");
});

test("cancel finds a turn by its id alone, and suspend holds until resume", async () => {
  const { writ } = await setUp();
  const [, id] = /writ cancel (\w+)/.exec(
    (await writ("run", "support", call("wait.sleep", { seconds: 3600 }))).stdout,
  )!;
  assert.equal((await writ("cancel", id)).stdout, `${id} is cancelled.\n`);
  assert.equal((await writ("get", "receipt", id)).json().events.at(-1).type, "turn.cancelled");
  assert.equal((await writFor(daemon)("cancel", id)).stderr, `writ: There is no turn "${id}".\n`);
  await writ("suspend", "support");
  assert.match((await writ("run", "support", "Hello")).stderr, /suspended/);
  assert.match((await writ("status")).stdout, /Agents +1\n.*The agent support is suspended/s);
  await writ("resume", "support");
  assert.equal((await writ("run", "support", "Hello")).code, 0);
});

test("chat shows a reply while it is being written, and Ctrl-C cancels only the turn", async (context) => {
  const { workspace, writ } = await setUp({ models: ["mock"] });
  const mock = await workspace.model(context, inOrder({ text: "Half a", fault: "stall" }, { text: ["One ", "two."] }));
  const chat = writ.start("chat", "support");
  chat.stdin.write("First\n");
  await chat.printed(/Half a/);
  chat.signal("SIGINT");
  chat.stdin.end("\nSecond\n");
  const { code, stdout, stderr } = await chat.done;
  assert.deepEqual([code, stdout], [0, "> First\nHalf a\n> \n> Second\nOne two.\n> \n"]);
  assert.match(stderr, /was cancelled.*--thread thr_/s);
  assert.match(JSON.stringify(mock.requests[1].body), /First.*Second/);
});

test("chat asks for approvals and answers inline, and only a plain yes approves", async () => {
  const { workspace } = await setUp({ hooks: ASK });
  const stdin = [
    SET,
    "",
    "yes, but not that",
    "n too dear",
    SET,
    "Y",
    call("wait.ask", { question: "Which?" }),
    "A1",
    SET,
  ].join("\r\n");
  const { stdout, stderr } = await writFor(daemon, workspace, { stdin })("chat", "support");
  assert.equal(stdout.match(/Type y to approve/g)?.length, 2);
  assert.match(stdout, /refused it: too dear.*memory.set: ok.*\? Which\?.*wait.ask: ok A1.*writ approve wait_/s);
  const resumed = await writFor(daemon, workspace, { stdin: "y\n" })(
    "chat",
    "support",
    "--thread",
    /thr_\w+/.exec(stderr)![0],
  );
  assert.match(resumed.stdout, /^\? memory.set .*memory.set: ok/s);
});

test("logs shows the latest turns of all agents, then follows with no gap or repeat, in its own workspace only", async () => {
  const { workspace, agent, writ } = await setUp();
  const [other, stranger] = [await workspace.agent({ name: "other" }), (await setUp()).agent];
  for (const [who, text] of [
    [agent, "one"],
    [other, "two"],
    [agent, "three"],
  ] as const)
    await who.run(text);
  const inputs = (text: string) =>
    [...text.matchAll(/Z (\w+) turn_\w+ turn.queued +api: (\w+)/g)].map(([, name, input]) => `${name} ${input}`);
  assert.deepEqual(inputs((await writ("logs", "-n", "2")).stdout), ["other two", "support three"]);

  const [all, one] = [writ.start("logs", "-f", "-n", "1"), writ.start("logs", "other", "-f", "-n", "0", "--json")];
  await Promise.all([all.printed(/Following/), one.printed(/Following/)]);
  for (const [who, text] of [
    [stranger, "secret"],
    [agent, "four"],
    [other, "five"],
  ] as const)
    await who.run(text);
  await Promise.all([all.printed(/five.*turn.completed/s), one.printed(/turn.completed/)]);
  for (const following of [all, one]) following.signal("SIGINT");
  assert.deepEqual(inputs((await all.done).stdout), ["support three", "support four", "other five"]);
  const events = (await one.done).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.deepEqual(
    events.map(({ agentId, seq }) => [agentId, seq]),
    [1, 2, 3, 4].map((seq) => [other.id, seq]),
  );
});

test("no escape sequence from a model, a tool or a user reaches the terminal", async (context) => {
  const text = "a\u001b]0;title\u0007\u009b2J\rb\u202ec";
  const { workspace, writ } = await setUp({ models: ["mock"], hooks: [{ ...ASK[0], message: text }] });
  const calls = [{ name: "memory__set", input: { key: "k", value: text } }];
  await workspace.model(context, ({ results }: any) =>
    results.length > 0 ? { text: text.split("") } : { text, calls },
  );
  const outputs = [await writ("run", "support", text), await writ("waits"), await writ("waits", "--json")];
  assert.equal(outputs[2].json()[0].input.value, text);
  outputs.push(await writ("approve", outputs[2].json()[0].id), await writ("run", text, "Hello"), await writ(text));
  for (const args of [
    "logs",
    "logs --json",
    "get turns",
    "get memory --agent support",
    "get profile support",
    "export",
  ]) {
    outputs.push(await writ(...args.split(" ")));
  }
  outputs.push(await writFor(daemon, workspace, { stdin: "Hello\ny\n" })("chat", "support"));
  for (const { stdout, stderr } of outputs) {
    assert.match(stdout + stderr, /title/);
    assert.doesNotMatch(stdout + stderr, /[^\P{Cc}\n]|\u202e/u);
  }
});
