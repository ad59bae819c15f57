/** What `lint` and `test` judge: the daemon's workspace, a file alone, or the one as the other would leave it. */

import { opendir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { WorkspaceFile } from "../../../control/apply.ts";
import type { Source } from "../../../files/source.ts";
import { usingWorkspaceFile } from "../../../files/workspace-file.ts";
import type { LintReport } from "../../../services/analysis/lint.ts";
import type { PolicyTests, TestReport } from "../../../services/analysis/policy-tests.ts";
import type { Cli } from "../../cli.ts";
import { Failure } from "../../failure.ts";
import { withoutSecrets, withoutSecretsOrServers } from "./stand-ins.ts";

export interface TargetOptions {
  file?: string;
  toolsets?: string;
  live?: boolean;
}

interface Target {
  source?: Source;
  lint(): Promise<LintReport>;
  test(tests: PolicyTests): Promise<TestReport>;
}

/** The file is checked here as well as by the API, where it is one field of a body and so would lose its lines. */
export function usingProposal<Result>(cli: Cli, source: Source, use: (file: WorkspaceFile) => Promise<Result>) {
  return usingWorkspaceFile(source, cli.env, async (file) => {
    const { validate } = await import("../../../validation.ts");
    validate((await import("../../../control/apply.ts")).WorkspaceFile, file);
    return use(file);
  });
}

async function daemonTarget(cli: Cli, file?: WorkspaceFile): Promise<Target> {
  const { request } = await cli.connect();
  return {
    lint: () => request("POST", "/v1/policy/lint", { body: { file } }),
    test: (tests) => request("POST", "/v1/policy/test", { body: { ...tests, file } }),
  };
}

export async function usingTarget<Result>(cli: Cli, options: TargetOptions, use: (target: Target) => Promise<Result>) {
  const { file: path, toolsets, live } = options;
  if (toolsets !== undefined && (path === undefined || live)) {
    throw new Failure("--toolsets goes with a file that is judged alone. A daemon uses its own plugins.");
  }
  if (path === undefined) return use(await daemonTarget(cli));
  const source = await cli.readSource(path);
  if (live) {
    return usingProposal(cli, withoutSecrets(source), async (file) =>
      use({ ...(await daemonTarget(cli, file)), source }),
    );
  }

  const folder = resolve(cli.cwd, toolsets ?? join(dirname(path), "toolsets"));
  // A daemon takes a missing folder for an empty one, but here one that was named can only be a mistake.
  if (toolsets !== undefined) await (await opendir(folder)).close();
  const { withEmptyWorkspace } = await import("../../../services/analysis/offline.ts");
  const { lintWorkspace } = await import("../../../services/analysis/lint.ts");
  const { runPolicyTests } = await import("../../../services/analysis/policy-tests.ts");
  return usingProposal(cli, withoutSecretsOrServers(source), (file) =>
    withEmptyWorkspace(folder, (services, caller) =>
      use({
        source,
        lint: () => lintWorkspace(services.control, caller, { file }),
        test: (tests) => runPolicyTests(services, caller, { ...tests, file }),
      }),
    ),
  );
}
