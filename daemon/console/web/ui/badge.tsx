export type Tone = "good" | "warn" | "bad" | "info" | "plain";

const WORDS: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["active", "allow", "allowed", "answered", "approved", "completed", "create", "gains", "ok", "ready"],
  warn: ["approval", "ask", "conditional", "held", "unknown", "waiting", "warning", "wider", "different"],
  bad: ["block", "delete", "denied", "deny", "error", "failed", "invalid", "loses", "suspended"],
  info: ["narrower", "question", "result", "running", "update"],
};

export const toneOf = (word: string) =>
  (Object.entries(WORDS).find(([, words]) => words.includes(word))?.[0] ?? "plain") as Tone;

/** A status or a verdict, in the API's own word. The word carries the meaning, and the colour only repeats it. */
export const Badge = ({ children: word }: { children: string }) => <span class={`badge ${toneOf(word)}`}>{word}</span>;
