/** A role's allow or deny list, with each finding beside the entry that it is about. */

import type { OperatorName } from "../../../../../policy/operators.ts";
import type { Finding } from "../../../../services/analysis/lint.ts";
import { Badge } from "../../ui/badge.tsx";
import { Choice, Field } from "../../ui/form.tsx";
import { Code, Plain } from "../../ui/text.tsx";
import { type DraftCondition, type DraftEntry, SOURCES } from "./draft.ts";

/** An example of what each takes. The engine's own list would bring the whole engine into the first download. */
const EXAMPLES: Record<OperatorName, string> = {
  eq: '"eu"',
  ne: '"us"',
  in: '["eu", "uk"]',
  not_in: '["us"]',
  lt: "100",
  lte: "100",
  gt: "0",
  gte: "1",
  starts_with: '"draft/"',
  ends_with: '".md"',
  contains: '"@example.com"',
  matches: '"A[0-9]+"',
  under: '"/data"',
  host: '["*.example.com"]',
  exists: "true",
};
const OPERATORS = Object.keys(EXAMPLES) as OperatorName[];

const NEW_CONDITION: DraftCondition = { path: "input.", op: "eq", source: "value", text: "" };
const CONTEXT_PATHS = ["agent.name", "identity.name", "thread.subject", "turn.trigger"];

export interface Tool {
  id: string;
  input: Record<string, unknown>;
}

export const Findings = ({ findings }: { findings: Finding[] }) =>
  findings.map(({ severity, message, path }) => (
    <p key={`${path} ${message}`} class="small finding">
      <Badge>{severity}</Badge> {path && <Code>{path}</Code>} <Plain>{message}</Plain>
    </p>
  ));

const Remove = ({ label, onClick }: { label: string; onClick(): void }) => (
  <button type="button" class="quiet remove" aria-label={label} title={label} onClick={onClick}>
    ×
  </button>
);

/** `onChange` is given nothing to remove the item. */
interface Editing<Item> {
  item: Item;
  onChange(item?: Item): void;
}

const replaced = <Item,>(items: Item[], index: number, item?: Item) =>
  item === undefined ? items.toSpliced(index, 1) : items.with(index, item);

function ConditionRow({ item, onChange, paths }: Editing<DraftCondition> & { paths: string[] }) {
  const set = (fields: Partial<DraftCondition>) => onChange({ ...item, ...fields });
  const isField = item.source === "field";
  return (
    <div class="condition">
      <Field label="Path" mono value={item.path} suggestions={paths} onChange={(path) => set({ path })} />
      <Choice label="Operator" value={item.op} options={OPERATORS} onChange={(op) => set({ op })} />
      <Choice label="Compare with" value={item.source} options={SOURCES} onChange={(source) => set({ source })} />
      <Field
        label="Value"
        mono
        placeholder={isField ? "thread.subject" : EXAMPLES[item.op]}
        suggestions={isField ? CONTEXT_PATHS : undefined}
        value={item.text}
        onChange={(text) => set({ text })}
      />
      <Remove label="Remove the condition" onClick={() => onChange()} />
    </div>
  );
}

interface ListProps {
  list: "allow" | "deny";
  tools: Tool[];
  findings: Finding[];
}

function Entry({ item, onChange, list, tools, findings }: Editing<DraftEntry> & ListProps) {
  const ids = tools.map(({ id }) => id).filter((id) => list === "allow" || id.startsWith("tool:builtin:"));
  const selectors = [...new Set(ids.map((id) => id.replace(/\..*/, ".*"))), ...ids];
  const fields = Object.keys(Object(tools.find(({ id }) => id === item.tool)?.input.properties));
  const paths = [...fields.map((field) => `input.${field}`), ...CONTEXT_PATHS];
  const setWhere = (where: DraftCondition[]) => onChange({ ...item, where });
  return (
    <li class="entry stack tight">
      <div class="row">
        <Field
          label="Tool"
          mono
          placeholder="tool:builtin:web.*"
          value={item.tool}
          suggestions={selectors}
          onChange={(tool) => onChange({ ...item, tool })}
        />
        {list === "allow" && (
          <button type="button" class="quiet" onClick={() => setWhere([...item.where, NEW_CONDITION])}>
            Add a condition
          </button>
        )}
        <Remove label="Remove the entry" onClick={() => onChange()} />
      </div>
      {item.where.map((condition, index) => (
        <ConditionRow
          key={index}
          item={condition}
          paths={paths}
          onChange={(next) => setWhere(replaced(item.where, index, next))}
        />
      ))}
      <Findings findings={findings} />
    </li>
  );
}

export function Entries(props: ListProps & { entries: DraftEntry[]; onChange(entries: DraftEntry[]): void }) {
  const { list, entries, findings, tools, onChange } = props;
  return (
    <section class="card" aria-label={list}>
      <div class="card-head">
        <h2>{list === "allow" ? "Allow" : "Deny"}</h2>
        <button type="button" onClick={() => onChange([...entries, { tool: "", where: [] }])}>
          Add an entry
        </button>
      </div>
      <ul class="list">
        {entries.map((entry, index) => (
          <Entry
            key={index}
            item={entry}
            list={list}
            tools={tools}
            findings={findings.filter(({ path }) => path?.startsWith(`${list}[${index}]`))}
            onChange={(next) => onChange(replaced(entries, index, next))}
          />
        ))}
        {entries.length === 0 && (
          <li class="muted">
            {list === "allow" ? "This role allows nothing." : "A deny takes built-in tools away, whatever allows them."}
          </li>
        )}
      </ul>
    </section>
  );
}
