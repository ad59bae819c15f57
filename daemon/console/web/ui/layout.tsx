import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";

interface Titled {
  title: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export const PageHead = ({ title, actions, children }: Titled) => (
  <div class="page-head">
    <div>
      <h1>{title}</h1>
      <p class="muted">{children}</p>
    </div>
    <div class="row">{actions}</div>
  </div>
);

export const Card = ({ title, actions, children }: Titled) => (
  <section class="card">
    <div class="card-head">
      <h2>{title}</h2>
      {actions}
    </div>
    {children}
  </section>
);

export function Tabs({ tabs, current }: { tabs: { id: string; title: string; href: string }[]; current: string }) {
  return (
    <nav class="tabs" aria-label="Sections">
      {tabs.map(({ id, title, href }) => (
        <a key={id} href={href} aria-current={id === current && "page"}>
          {title}
        </a>
      ))}
    </nav>
  );
}

/** Leaves out the facts that have no value. */
export const Facts = ({ facts }: { facts: Record<string, ComponentChildren> }) => (
  <dl class="facts">
    {Object.entries(facts).flatMap(([name, value]) =>
      value === undefined ? [] : [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{value}</dd>],
    )}
  </dl>
);

/** The browser's own modal dialog, which holds the focus, closes on Escape and gives the focus back. */
function Dialog({ title, onClose, children }: Titled & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <div class="card-head">
        <h2 id={titleId}>{title}</h2>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </div>
      <div class="padded stack">{children}</div>
    </dialog>
  );
}

interface OpenerProps {
  label: ComponentChildren;
  title?: ComponentChildren;
  look?: string;
  disabled?: boolean;
  children(close: () => void): ComponentChildren;
}

/** A button that opens a dialog, whose content is made only then. */
export function Opener({ label, title = label, look = "link", disabled, children }: OpenerProps) {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  return (
    <>
      <button type="button" class={look} disabled={disabled} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={close}>
          {children(close)}
        </Dialog>
      )}
    </>
  );
}

/** Its content is made only once it has been opened. */
export function Disclosure({ summary, children }: { summary: ComponentChildren; children(): ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && <div class="stack tight">{children()}</div>}
    </details>
  );
}
