import Type from "typebox";
import { isRecord } from "../../../../policy/json-value.ts";
import { located } from "../../../files/source.ts";
import { PolicyTests } from "../../../services/analysis/policy-tests.ts";
import { validate } from "../../../validation.ts";
import type { Cli } from "../../cli.ts";
import { oneLine } from "../../safe-text.ts";
import { type TargetOptions, usingTarget } from "./target.ts";

const TestFile = Type.Object(PolicyTests.properties, { additionalProperties: false });

async function readTests(cli: Cli, path: string) {
  const source = await cli.readSource(path);
  if (!isRecord(source.value))
    throw source.refuse([{ path: "", message: "a file of tests has its list under tests:" }]);
  try {
    validate(TestFile, source.value);
  } catch (error) {
    throw located(source, error);
  }
  return { source, suite: source.value as PolicyTests };
}

export async function runTests(cli: Cli, paths: string[], options: TargetOptions): Promise<void> {
  const files = await Promise.all(paths.map((path) => readTests(cli, path)));
  const reports = await usingTarget(cli, options, (target) =>
    Promise.all(files.map(async (file) => ({ ...file, ...(await target.test(file.suite)) }))),
  );
  const results = reports.flatMap(({ source, suite, results }) =>
    results.map((result, index) => ({
      ...result,
      expectedReason: suite.tests[index]?.reason,
      place: source.placeOf(`tests[${index}]`),
    })),
  );
  const failures = results.filter(({ passed }) => !passed);
  const notes = [...new Set(reports.flatMap(({ notes }) => notes))];
  const [passed, failed] = [results.length - failures.length, failures.length];
  cli.show({ passed, failed, results, notes }, () => {
    for (const { place, name, expected, expectedReason, verdict, reason } of failures) {
      const wanted = verdict === expected ? `a reason with ${JSON.stringify(expectedReason)}` : expected;
      cli.print(oneLine(`${place}: ${name}`), "red");
      cli.print(`  ${oneLine(verdict === null ? reason : `expected ${wanted}, got ${verdict}: ${reason}`)}`);
    }
    for (const note of notes) cli.note(oneLine(note), "dim");
    cli.print(`${passed} passed, ${failed} failed.`, failed > 0 ? "red" : "green");
  });
  if (failed > 0) cli.exitCode = 1;
}
