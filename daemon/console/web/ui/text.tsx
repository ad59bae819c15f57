/** Text that a model, a tool or a user wrote. It is only ever a text node, and cannot reorder what surrounds it. */

import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import { shortName } from "../../../../policy/tool-names.ts";
import { count } from "../../../amounts.ts";
import { escaped, UNSEEN } from "../../../cli/safe-text.ts";
import { clipped, fromNow } from "../format.ts";

const JSON_STRING = /("[^"\\]*(?:\\.[^"\\]*)*":?)/;

const FOLDED_LENGTH = 4000;
/** Past this, an element for each string or each hidden run would slow the page down. */
const MAX_DECORATED_LENGTH = 50_000;

export const hasUnseen = (text: string) => UNSEEN.test(text);

function revealed(text: string): ComponentChildren {
  const parts = text.split(UNSEEN).map((part, index) => (index % 2 === 0 ? part : escaped(part)));
  if (text.length > MAX_DECORATED_LENGTH) return parts.join("");
  return parts.map((part, index) => (index % 2 === 0 ? part : <mark key={index}>{part}</mark>));
}

/** A name, a reason or a message, with nothing hidden in it. */
export const Plain = ({ children }: { children: string }) => <bdi>{revealed(children)}</bdi>;

export const Code = ({ children }: { children: string }) => (
  <code>
    <Plain>{children}</Plain>
  </code>
);

export const ToolName = ({ id }: { id: string }) => <Code>{shortName(id)}</Code>;

/** The start of a value, on one line. */
export const Preview = ({ value }: { value: unknown }) => (
  <span class="preview">
    <Code>{clipped(JSON.stringify(value) ?? "", 160)}</Code>
  </span>
);

function Folded({ text, children }: { text: string; children(shown: string): ComponentChildren }) {
  const [isWhole, setWhole] = useState(false);
  return (
    <>
      {children(isWhole ? text : clipped(text, FOLDED_LENGTH))}
      {!isWhole && text.length > FOLDED_LENGTH && (
        <button type="button" class="quiet" onClick={() => setWhole(true)}>
          Show all {count(text.length)} characters
        </button>
      )}
    </>
  );
}

/** A message in a conversation. Joiners and direction marks are left to work, as languages and emoji need them. */
export const Prose = ({ children }: { children: string }) => (
  <Folded text={children}>{(shown) => <p class="prose">{shown}</p>}</Folded>
);

function JsonText({ text }: { text: string }) {
  const content = useMemo(() => {
    if (text.length > MAX_DECORATED_LENGTH) return revealed(text);
    return text.split(JSON_STRING).map((part, index) =>
      index % 2 === 0 ? (
        revealed(part)
      ) : (
        <bdi key={index} dir="ltr" class={part.endsWith(":") ? "key" : "string"}>
          {revealed(part)}
        </bdi>
      ),
    );
  }, [text]);
  return <pre class="json">{content}</pre>;
}

const indented = (value: unknown) => JSON.stringify(value, null, 2) ?? "null";

/** All of a value, never folded or scrolled out of sight, since someone may approve what they read here. */
export const ExactJson = ({ value }: { value: unknown }) => <JsonText text={indented(value)} />;

export const Json = ({ value }: { value: unknown }) => (
  <Folded text={indented(value)}>{(shown) => <JsonText text={shown} />}</Folded>
);

const Now = createContext(0);

/** Keeps every `Time` within it true, with one timer. */
export function Clock({ children }: { children: ComponentChildren }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 30_000);
    return () => clearInterval(timer);
  }, []);
  return <Now.Provider value={now}>{children}</Now.Provider>;
}

export function Time({ at }: { at: string }) {
  useContext(Now);
  return (
    <time dateTime={at} title={at}>
      {fromNow(at)}
    </time>
  );
}
