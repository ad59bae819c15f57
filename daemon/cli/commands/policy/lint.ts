import { counted } from "../../../amounts.ts";
import type { Finding } from "../../../services/analysis/lint.ts";
import type { Cli } from "../../cli.ts";
import { oneLine } from "../../safe-text.ts";
import { type TargetOptions, usingTarget } from "./target.ts";

const STYLES = { error: "red", warning: "yellow", info: "dim" } as const;

function subjectOf({ role, profile, toolset, path }: Finding): string {
  const owner = role ? `role ${role}` : toolset ? `toolset ${toolset}` : `profile ${profile}`;
  return [owner, role && profile && `on profile ${profile}`, path].filter(Boolean).join(", ");
}

export async function lint(cli: Cli, options: TargetOptions & { strict?: boolean }): Promise<void> {
  const { findings, notes } = await usingTarget(cli, options, async ({ source, lint }) => {
    const report = await lint();
    const placed = report.findings.map((finding) => ({ ...finding, place: finding.at && source?.placeOf(finding.at) }));
    return { ...report, findings: placed };
  });
  const count = (severity: Finding["severity"]) => findings.filter((each) => each.severity === severity).length;
  cli.show({ findings, notes }, () => {
    for (const finding of findings) {
      const { place, severity, message, code } = finding;
      const line = [place, severity, subjectOf(finding), `${message} [${code}]`].filter(Boolean).join(": ");
      cli.print(oneLine(line), STYLES[severity]);
    }
    for (const note of notes) cli.note(oneLine(note), "dim");
    cli.print(`${counted(count("error"), "error")}, ${counted(count("warning"), "warning")}.`);
  });
  if (count("error") > 0 || (options.strict && count("warning") > 0)) cli.exitCode = 1;
}
