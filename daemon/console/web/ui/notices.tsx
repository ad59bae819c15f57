/** What a page shows in place of its content, or above it: failures, warnings, and having nothing to show. */

import type { ComponentChildren } from "preact";
import { ConnectionError } from "../../../client/http.ts";
import { messageOf } from "../../../errors.ts";
import type { Loading } from "../use-load.ts";
import type { Tone } from "./badge.tsx";
import { Plain } from "./text.tsx";

export const describeError = (error: unknown) =>
  error instanceof ConnectionError ? `The daemon did not answer (${error.message}).` : messageOf(error);

export const Notice = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    {children}
  </div>
);

export function Problem({ error, retry }: { error: unknown; retry?: () => void }) {
  if (error === undefined) return null;
  return (
    <Notice tone="bad">
      <Plain>{describeError(error)}</Plain>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </Notice>
  );
}

export const Command = ({ children }: { children: string }) => <code class="command">{children}</code>;

export function Empty({ title, command, children }: { title: string; command?: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p class="muted">{children}</p>
      {command && <Command>{command}</Command>}
    </div>
  );
}

/** A failure shows above the last good value, if there is one. */
export function Loaded<Value>({ from, children }: { from: Loading<Value>; children(value: Value): ComponentChildren }) {
  const { value, error, reload } = from;
  return (
    <>
      <Problem error={error} retry={reload} />
      {value !== undefined ? children(value) : error === undefined && <p class="loading">Loading…</p>}
    </>
  );
}
