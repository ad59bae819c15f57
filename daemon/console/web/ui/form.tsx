import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

interface FieldProps {
  label: string;
  value: string;
  onChange(value: string): void;
  placeholder?: string;
  /** Shows the label above it. Otherwise only screen readers get it. */
  titled?: boolean;
  mono?: boolean;
  /** Makes it a box of several lines. */
  rows?: number;
  suggestions?: string[];
}

const MAX_SUGGESTIONS = 50;

export function Field({ label, value, onChange, placeholder, titled, mono, rows, suggestions }: FieldProps) {
  const listId = useId();
  const shared = {
    value,
    placeholder,
    class: mono ? "mono" : undefined,
    spellcheck: false,
    autocomplete: "off",
    autocapitalize: "off",
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value),
  } as const;
  const matching = suggestions?.filter((each) => each.includes(value)).slice(0, MAX_SUGGESTIONS);
  return (
    <div class="field">
      <label>
        <span class={titled ? "label" : "unseen"}>{label}</span>
        {rows ? <textarea {...shared} rows={rows} /> : <input {...shared} type="text" list={listId} />}
      </label>
      <datalist id={listId}>
        {matching?.map((each) => (
          <option key={each} value={each} />
        ))}
      </datalist>
    </div>
  );
}

interface ChoiceProps<Option> {
  label: string;
  value: Option;
  options: readonly Option[];
  onChange(value: Option): void;
}

export function Choice<Option extends string>({ label, value, options, onChange }: ChoiceProps<Option>) {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={({ currentTarget }) => onChange(options[currentTarget.selectedIndex] ?? value)}
    >
      {options.map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

export function Form({ look, onSubmit, children }: { look: string; onSubmit(): void; children: ComponentChildren }) {
  return (
    <form
      class={look}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      {children}
    </form>
  );
}
