/** The scheduler on a real store and control plane, under a clock that the test moves. */

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { operatorOf } from "../../../../daemon/caller.ts";
import { applyFile } from "../../../../daemon/control/apply.ts";
import { createControl } from "../../../../daemon/control/control.ts";
import { agents } from "../../../../daemon/control/kinds/agents.ts";
import { ROOT, workspaces } from "../../../../daemon/control/kinds/workspaces.ts";
import { save } from "../../../../daemon/control/save.ts";
import { createScheduler } from "../../../../daemon/services/schedules/scheduler.ts";
import { groupCommit } from "../../../../daemon/store/group-commit.ts";
import { keys } from "../../../../daemon/store/keys.ts";
import { openLevelDisk } from "../../../../daemon/store/level-disk.ts";

async function rig(context: TestContext, startAt: string) {
  const folder = mkdtempSync(join(tmpdir(), "writ-"));
  const store = groupCommit(await openLevelDisk(folder));
  context.after(() => store.close().then(() => rmSync(folder, { recursive: true })));
  const builtins = new Map([["tool:builtin:web.fetch", { id: "tool:builtin:web.fetch", input: {} }]]);
  const control = createControl(store, { builtins } as any);
  const made = await control.transact(operatorOf(ROOT), (t) => save(t, workspaces, { body: { name: "w" } }));
  const workspaceId = made.record.id;
  const file = { profiles: [{ name: "p", models: [] }], agents: [{ name: "a", profileId: "p" }] };
  await applyFile(control, operatorOf(workspaceId), file);
  const address = { workspaceId, agentId: (await control.records(workspaceId).get(agents, "a")).id };

  const state = { nowMs: Date.parse(startAt), crash: undefined as "before" | "after" | undefined };
  const fired: any[] = [];
  const open = () =>
    createScheduler({
      store,
      control,
      limits: { ownScheduleSeconds: 60 },
      now: () => state.nowMs,
      async post(_caller, _agent, { request, rider = [] }) {
        if (state.crash === "before") throw new Error("killed");
        store.stage(rider);
        fired.push(request.metadata);
        if (state.crash === "after") throw new Error("killed");
      },
    });
  const due = async () =>
    (await store.range({ prefix: keys.due })).map(([key, value]) => {
      const [time, , ...id] = key.split("/");
      return { key: keys.due + key, id: id.join("/"), atMs: Number(time), value: JSON.parse(value) };
    });

  /** Lets time pass, with a new scheduler for each firing, as if the daemon restarted in between. */
  async function runUntil(time: string) {
    for (let [next] = await due(); next && next.atMs <= Date.parse(time); [next] = await due()) {
      state.nowMs = Math.max(state.nowMs, next.atMs);
      await open().fire(next);
    }
    state.nowMs = Date.parse(time);
  }
  const create = (body: object) =>
    open().arrangements.create(operatorOf(workspaceId), address, { input: "go", ...body });
  const setStatus = (status: "held" | "active") =>
    control.transact(operatorOf(workspaceId), async (transaction) => {
      const agent = await transaction.records.get(agents, "a");
      await transaction.put(agents, agent, { ...agent, status });
    });
  return { setStatus, state, fired, open, due, runUntil, create, address };
}

const inNewYork = new Intl.DateTimeFormat("sv", {
  timeZone: "America/New_York",
  dateStyle: "short",
  timeStyle: "short",
});

for (const [cron, from, to, expected] of [
  ["30 1 * * *", "2027-03-13", "2027-03-16", ["03-13 01:30", "03-14 01:30", "03-15 01:30"]],
  ["30 2 * * *", "2027-03-13", "2027-03-16", ["03-13 02:30", "03-14 03:00", "03-15 02:30"]],
  ["30 1 * * *", "2027-11-06", "2027-11-09", ["11-06 01:30", "11-07 01:30", "11-08 01:30"]],
  ["30 2 * * *", "2027-11-06", "2027-11-09", ["11-06 02:30", "11-07 02:30", "11-08 02:30"]],
  ["30 1,2 * * *", "2027-03-14", "2027-03-15", ["03-14 01:30", "03-14 03:00"]],
  ["30 1,2 * * *", "2027-11-07", "2027-11-08", ["11-07 01:30", "11-07 02:30"]],
] as const) {
  test(`${cron} in New York fires once each local day from ${from}`, async (context) => {
    const { create, runUntil, fired } = await rig(context, from);
    await create({ cron, timezone: "America/New_York" });
    await runUntil(to);
    assert.deepEqual(
      fired.map(({ dueAt }) => inNewYork.format(new Date(dueAt)).slice(5)),
      expected,
    );
  });
}

test("a late firing inside the repeated hour does not fire that day's time again", async (context) => {
  const { create, runUntil, fired, state } = await rig(context, "2027-11-07");
  await create({ cron: "30 1 * * *", timezone: "America/New_York" });
  state.nowMs = Date.parse("2027-11-07T06:10:00Z");
  await runUntil("2027-11-08");
  assert.deepEqual(
    fired.map(({ dueAt, missed }) => [dueAt, missed]),
    [["2027-11-07T05:30:00.000Z", 0]],
  );
});

for (const timing of [{ cron: "0 * * * *" }, { everySeconds: 3600 }]) {
  test(`after downtime, ${JSON.stringify(timing)} fires once and counts the rest`, async (context) => {
    const { create, runUntil, fired, state } = await rig(context, "2027-01-01T00:00:00Z");
    await create(timing);
    state.nowMs = Date.parse("2027-01-01T05:20:00Z");
    await runUntil("2027-01-01T06:00:00Z");
    assert.deepEqual(
      fired.map(({ dueAt, missed }) => [dueAt.slice(11, 16), missed]),
      [
        ["01:00", 4],
        ["06:00", 0],
      ],
    );
  });
}

for (const crash of ["before", "after"] as const) {
  test(`killed just ${crash} firing, it fires once`, async (context) => {
    const { create, runUntil, fired, state, due, open } = await rig(context, "2027-01-01");
    await create({ at: "2027-01-01T01:00:00Z" });
    const [entry] = await due();
    state.crash = crash;
    await assert.rejects(runUntil("2027-01-02"), /killed/);
    state.crash = undefined;
    await open().fire(entry);
    await runUntil("2027-01-02");
    assert.equal(fired.length, 1);
    assert.deepEqual(await due(), []);
  });
}

test("a held agent's schedule leaves the due index, and fires once when the agent is resumed", async (context) => {
  const { create, runUntil, fired, due, setStatus } = await rig(context, "2027-01-01T00:00:00Z");
  await create({ everySeconds: 3600 });
  await setStatus("held");
  await runUntil("2027-01-01T03:30:00Z");
  assert.deepEqual([fired.length, await due()], [0, []]);
  await setStatus("active");
  await runUntil("2027-01-01T03:31:00Z");
  assert.deepEqual(
    fired.map(({ missed }) => missed),
    [2],
  );
});

test("a clock that is set back fires nothing twice", async (context) => {
  const { create, runUntil, fired, state } = await rig(context, "2027-01-01T00:00:00Z");
  await create({ cron: "0 * * * *" });
  await runUntil("2027-01-01T02:00:00Z");
  state.nowMs = Date.parse("2027-01-01T00:30:00Z");
  await runUntil("2027-01-01T03:00:00Z");
  assert.deepEqual(
    fired.map(({ dueAt }) => dueAt.slice(11, 13)),
    ["01", "02", "03"],
  );
});

test("new input keeps the beat, and a new timing replaces it", async (context) => {
  const { create, runUntil, fired, open, address } = await rig(context, "2027-01-01T00:00:00Z");
  const { id } = await create({ everySeconds: 3600 });
  await runUntil("2027-01-01T00:30:00Z");
  await open().arrangements.update(operatorOf(address.workspaceId), address, id, { input: "other" }, () => {});
  await runUntil("2027-01-01T01:30:00Z");
  await open().arrangements.update(
    operatorOf(address.workspaceId),
    address,
    id,
    { everySeconds: null, cron: "15 3 * * *" },
    () => {},
  );
  await runUntil("2027-01-01T12:00:00Z");
  assert.deepEqual(
    fired.map(({ dueAt }) => dueAt.slice(11, 16)),
    ["01:00", "03:15"],
  );
});
