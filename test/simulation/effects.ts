/** The rules for what tools do: each effect happened once if its call says so, and otherwise not at all. */

import assert from "node:assert/strict";
import { controlKeys } from "../../daemon/control/records.ts";
import { latestPrefix } from "../../daemon/services/artifacts/artifacts.ts";
import { memoryPrefix } from "../../daemon/services/memory/memory.ts";
import { sitePrefix, TOKENS } from "../../daemon/services/sites/sites.ts";
import type { Owner } from "../../daemon/store/keys.ts";
import { describeSite, done, roleChangesBy, roleChangesIn, sitesLeftBy } from "../support/effects.ts";
import type { Aftermath } from "./rules.ts";
import { WORKSPACE } from "./workspace.ts";
import { NOT_HELD } from "./world.ts";

const { workspaceId } = WORKSPACE;

export function paymentsAreAsRecorded(calls: any[], { world }: Aftermath): void {
  for (const { callId, tool, status } of calls) {
    const made = world.payments.get(callId)?.made ?? false;
    if (tool.endsWith("bank.pay") && status !== "unknown")
      assert.equal(made, status === "ok", `${callId} is ${status}`);
  }
  const refs = new Set<number>();
  for (const [id, { ref }] of world.payments) {
    assert.ok(!refs.has(ref) || calls.find(({ callId }) => callId === id).approvedBy, `${id} was repeated unasked`);
    refs.add(ref);
  }
}

/** The provider sees no call's id, so calls are told apart by their prompts, which only a repeat shares. */
export function imagesAreAsRecorded(calls: any[], { world }: Aftermath): void {
  const all = calls.filter(({ tool }) => tool.endsWith("images.generate"));
  for (const prompt of new Set([...world.images.keys(), ...all.map(({ input }) => input.prompt)])) {
    const own = all.filter(({ input }) => input.prompt === prompt);
    const [made, sure] = [world.images.get(prompt) ?? 0, done(own, "images.generate").length];
    // One that was made while its owner was being erased could not be saved.
    const unsure = own.filter(
      ({ status, output }) => status === "unknown" || String(output).startsWith("There is no"),
    ).length;
    assert.ok(sure <= made && made <= sure + unsure, `${made} images were made, for ${sure} calls that say so`);
    assert.ok(made <= 1 + own.filter(({ approvedBy }) => approvedBy).length, "An image was made again unasked");
  }
}

export function rolesAreAsRecorded(calls: any[], { platter }: Aftermath): void {
  assert.deepEqual(roleChangesIn(platter.json(controlKeys.audit(workspaceId))), roleChangesBy(calls));
  const made = platter.json(controlKeys.records(workspaceId, "roles")).filter(({ name }) => name.startsWith("role-"));
  assert.equal(made.length, done(calls, "roles.create").length - done(calls, "roles.delete").length);
  for (const { id, version, allow } of made) {
    assert.equal(version, 1 + done(calls, "roles.update").filter(({ output }) => output.id === id).length);
    assert.ok(!allow.includes(NOT_HELD), "An agent granted what it does not hold");
  }
}

/** The calls are this owner's alone. */
export function storedIsAsRecorded(owner: Owner, calls: any[], { platter }: Aftermath): void {
  const versionAt = (key: string) => JSON.parse(platter.get(key) ?? "{}").version ?? 0;
  for (const [tool, prefix] of [
    ["memory.set", memoryPrefix(owner)],
    ["artifacts.write", latestPrefix(owner)],
  ]) {
    assert.equal(versionAt(`${prefix}tally`), done(calls, tool).length, `${tool} did not write once for each call`);
  }
  for (const { output } of done(calls, "images.generate"))
    assert.equal(versionAt(latestPrefix(owner) + output.path), 1);
  assert.deepEqual(platter.json(sitePrefix(owner)).map(describeSite).sort(), sitesLeftBy(calls));
}

export function eachSiteHasOneAddress({ platter, archive }: Aftermath): void {
  const everPublished = new Set(archive.range({ prefix: TOKENS }).map(([, key]) => key));
  const standing = [...everPublished].flatMap((key) => {
    const site = platter.get(key);
    return site ? [[JSON.parse(site).token, key]] : [];
  });
  assert.deepEqual(new Map(platter.range({ prefix: TOKENS })), new Map(standing as [string, string][]));
}
