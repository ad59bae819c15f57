import assert from "node:assert/strict";
import { test } from "node:test";
import { createLog } from "../../daemon/log.ts";

function thrownBy(work: () => unknown) {
  try {
    return work();
  } catch (error) {
    return error;
  }
}

test("a logged error says what failed and where, and repeats nothing that was being worked on", () => {
  const lines: string[] = [];
  const log = createLog("info", (line) => lines.push(line));
  const errors = [
    Object.assign(new Error("No answer", { cause: thrownBy(() => JSON.parse("private")) }), { body: "private" }),
    thrownBy(() => JSON.parse("\n at private")),
    thrownBy(() => new URL("private")),
    thrownBy(() => Buffer.alloc("private" as never)),
    "private",
  ];
  for (const err of errors) log.error({ err }, "It failed");
  log.debug("Too fine");

  assert.equal(lines.length, errors.length);
  assert.doesNotMatch(lines.join(""), /private/);
  const { level, time, msg, err } = JSON.parse(lines[0]);
  assert.deepEqual([level, msg, err.message, err.cause.type], ["error", "It failed", "No answer", "SyntaxError"]);
  assert.equal(new Date(time).toISOString(), time);
  assert.match(err.stack[0], /log\.test\.ts/);
});
