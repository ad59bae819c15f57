/** Lints a workspace's roles, hooks and toolsets, as they stand or as a file would leave them. */

import Type, { type Static } from "typebox";
import { type Catalog, checkRole } from "../../../policy/check-role.ts";
import { lintPolicy } from "../../../policy/lint.ts";
import { reviewRole } from "../../../policy/review-role.ts";
import { parseRules } from "../../../policy/rules.ts";
import type { RoleRules } from "../../../policy/schemas.ts";
import type { Caller } from "../../caller.ts";
import type { WorkspaceFile } from "../../control/apply.ts";
import { catalogOf } from "../../control/catalog.ts";
import type { Control } from "../../control/control.ts";
import { type Profile, profiles } from "../../control/kinds/profiles.ts";
import { roles } from "../../control/kinds/roles.ts";
import { toolsets } from "../../control/kinds/toolsets.ts";
import type { Records } from "../../control/records.ts";
import { assumptionNote, type Proposal, rehearse } from "./proposal.ts";

const SEVERITIES = ["error", "warning", "info"] as const;

const Finding = Type.Object({
  code: Type.String(),
  severity: Type.Enum(SEVERITIES),
  message: Type.String(),
  role: Type.Optional(Type.String()),
  profile: Type.Optional(Type.String()),
  toolset: Type.Optional(Type.String()),
  path: Type.Optional(Type.String({ description: "Within the role or, without one, the profile or toolset" })),
  at: Type.Optional(Type.String({ description: "Within the file, such as roles[2].allow[0]" })),
});
export type Finding = Static<typeof Finding>;

export const LintReport = Type.Object({ findings: Type.Array(Finding), notes: Type.Array(Type.String()) });
export type LintReport = Static<typeof LintReport>;

/** A hook's selector and conditions are held against the tools' schemas just as an allow entry's are. */
function lintHooks({ name: profile, hooks }: Profile, catalog: Catalog): Finding[] {
  return hooks.flatMap((hook, index) => {
    if (!hook.on.startsWith("tool.") && hook.tool === undefined) return [];
    const tool = hook.tool ?? "tool:*";
    return (["tool", "where", "unless"] as const).flatMap((field) => {
      const entry = field === "tool" ? tool : { tool, where: hook[field] };
      const codes = field === "tool" ? ["unknown-tool"] : ["unknown-path", "wrong-type"];
      return reviewRole(parseRules({ allow: [entry] }), catalog)
        .filter(({ code }) => codes.includes(code))
        .map(({ code, path, message }): Finding => {
          const here = path.replace(/^allow\[0\](\.where)?/, `hooks[${index}].${field}`);
          return { code, severity: "warning", profile, path: here, message: message.replace("grants", "guards") };
        });
    });
  });
}

async function lintToolsets(records: Records, skipped: string[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const toolset of await records.all(toolsets)) {
    const warnings = skipped.includes(toolset.name) ? [] : await toolsets.warnings?.(toolset, records);
    for (const warning of warnings ?? []) {
      findings.push({ code: "toolset", severity: "warning", toolset: toolset.name, ...warning });
    }
  }
  return findings;
}

function placeIn(file: WorkspaceFile, { role, profile, toolset, path }: Finding): string | undefined {
  const [plural, name] = role
    ? (["roles", role] as const)
    : toolset
      ? (["toolsets", toolset] as const)
      : (["profiles", profile] as const);
  const index = file[plural]?.findIndex((entry) => entry.name?.normalize() === name) ?? -1;
  return index === -1 ? undefined : `${plural}[${index}]${path ? `.${path}` : ""}`;
}

/** Applying stops at the first faulty role. Their rules are set aside for that, so that all their faults are listed. */
function setAsideFaultyRules(file: WorkspaceFile, builtins: Catalog) {
  const faulty = new Map<string | undefined, RoleRules>();
  const sound = file.roles?.map((role) => {
    const rules = { allow: role.allow, deny: role.deny ?? undefined } as RoleRules;
    // Without a list there are no rules to review, and applying says so better.
    if (!Array.isArray(rules.allow) || checkRole(rules, builtins).problems.length === 0) return role;
    faulty.set(role.name?.normalize(), rules);
    return { ...role, allow: [], deny: [] };
  });
  return { faulty, file: { ...file, roles: sound } };
}

export async function lintWorkspace(control: Control, caller: Caller, proposal: Proposal): Promise<LintReport> {
  const { faulty, file } = setAsideFaultyRules(
    proposal.file ?? {},
    control.records(caller.workspaceId).facilities.builtins,
  );
  const { policy, ofToolsets, assumed } = await rehearse(control, caller, { ...proposal, file }, async (rehearsal) => {
    const { records } = rehearsal;
    const assumed = await rehearsal.apply();
    const policy = {
      roles: (await records.all(roles)).map(({ id, name, allow, deny }) => ({
        id,
        name,
        allow,
        deny,
        ...faulty.get(name),
      })),
      profiles: await records.all(profiles),
      catalog: await catalogOf(records),
    };
    return { policy, assumed, ofToolsets: await lintToolsets(records, assumed) };
  });
  const ofHooks = policy.profiles.flatMap((profile) => lintHooks(profile, policy.catalog));
  const findings = [...lintPolicy(policy), ...ofHooks, ...ofToolsets]
    .map((finding) => ({ ...finding, at: placeIn(file, finding) }))
    // That a file has no use for a role which it does not mention is no fault of the file's.
    .filter(({ code, at }) => code !== "unused-role" || at !== undefined || proposal.file === undefined)
    .sort((left, right) => SEVERITIES.indexOf(left.severity) - SEVERITIES.indexOf(right.severity));
  return { findings, notes: assumed.map(assumptionNote) };
}
