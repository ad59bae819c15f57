/** What a turn was admitted under, and the check of its receipt, which is done here and not by the daemon. */

import type { Verification } from "../../../../../actors/receipt/verify.ts";
import { counted } from "../../../../amounts.ts";
import { useSession } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { saveFile } from "../../ui/file.tsx";
import { Disclosure, Facts } from "../../ui/layout.tsx";
import { Loaded, Notice } from "../../ui/notices.tsx";
import { Table } from "../../ui/table.tsx";
import { Code, Json, Plain, Prose, ToolName } from "../../ui/text.tsx";
import { useLoad } from "../../use-load.ts";

interface Props {
  agentId: string;
  turnId: string;
}

const versioned = (records: { name: string; version: number }[]) => (
  <Plain>{records.map(({ name, version }) => `${name} (version ${version})`).join(", ") || "None"}</Plain>
);

export function SnapshotView({ agentId, turnId }: Props) {
  const { turns } = useSession().client.agent(agentId);
  return (
    <Loaded from={useLoad(() => turns.snapshot(turnId), [])}>
      {({ config }) => (
        <>
          <p class="muted">Frozen and signed when the turn was admitted. Later edits do not reach it.</p>
          <Facts
            facts={{
              Profile: versioned([config.profile]),
              Model: <Plain>{config.model?.name ?? "None"}</Plain>,
              Identity: <Plain>{config.identity.name}</Plain>,
              Roles: versioned(config.roles),
              Toolsets: versioned(config.toolsets),
              Access: `${counted(config.tools.length, "tool")}, ${counted(config.conditionalGrants.length, "conditional grant")}, ${counted(config.hooks.length, "hook")}`,
              Prompt: config.systemPrompt ? <Prose>{config.systemPrompt}</Prose> : undefined,
            }}
          />
          <Disclosure summary="The whole configuration">{() => <Json value={config} />}</Disclosure>
        </>
      )}
    </Loaded>
  );
}

function Findings({ outcome }: { outcome: Verification }) {
  if (!outcome.valid) {
    return (
      <Notice tone="bad">
        <span>
          <strong>This receipt does not hold.</strong> <Plain>{outcome.problem}</Plain>
        </span>
      </Notice>
    );
  }
  return (
    <>
      <Notice tone="good">
        <span>
          <strong>Verified in this browser.</strong> The signatures hold, and none of the {outcome.events} events was
          changed. {outcome.calls.length > 0 && "Each call was decided again under the snapshot."}
        </span>
      </Notice>
      <Facts
        facts={{
          Turn: <Code>{outcome.turnId}</Code>,
          Ended: <Badge>{outcome.status}</Badge>,
          Configuration: outcome.claims ? <Code>{outcome.claims.configSha256}</Code> : "Never admitted",
          Seal: <Code>{outcome.sealSha256}</Code>,
        }}
      />
      {outcome.calls.length > 0 && (
        <div class="card">
          <Table
            items={outcome.calls}
            columns={{
              Call: ({ tool }) => <ToolName id={tool} />,
              Verdict: ({ verdict }) => <Badge>{verdict}</Badge>,
              Result: ({ status }) => <Badge>{status}</Badge>,
              "Approved by": ({ approvedBy }) => approvedBy && <Plain>{approvedBy}</Plain>,
            }}
          />
        </div>
      )}
    </>
  );
}

export function ReceiptView({ agentId, turnId }: Props) {
  const { client } = useSession();
  const checking = useLoad(async () => {
    const [{ verifyReceipt }, receipt, keys] = await Promise.all([
      import("../../../../../actors/receipt/verify.ts"),
      client.agent(agentId).turns.receipt(turnId),
      client.signingKeys(),
    ]);
    const outcome = verifyReceipt(receipt, keys);
    if (outcome.valid && outcome.turnId !== turnId) throw new Error("The daemon sent another turn's receipt.");
    return { receipt, keys, outcome };
  }, []);
  const save = (name: string, value: object) => () => saveFile(name, new Blob([JSON.stringify(value)]));
  return (
    <Loaded from={checking}>
      {({ receipt, keys, outcome }) => (
        <>
          <Findings outcome={outcome} />
          <div class="row">
            <p class="muted small grow">
              The keys came from this daemon. <code>writ verify</code> checks a receipt against keys that you kept.
            </p>
            <button type="button" onClick={save("keys.json", keys)}>
              Save keys
            </button>
            <button type="button" onClick={save(`${turnId}.json`, receipt)}>
              Save receipt
            </button>
          </div>
        </>
      )}
    </Loaded>
  );
}
