/**
 * Joins a turn's replies into the one text that a chat stream can carry. Deltas come early but may belong to an attempt
 * that fails, and events come late but are the truth. What has been sent cannot be taken back.
 */

import type { Event } from "../../../actors/events.ts";

const STARTING_OVER = "\n\n[The model was interrupted, and starts again.]";

export function createNarrator(send: (text: string) => void) {
  /** Deltas that have not been sent. */
  let held = "";
  /** What has been sent of the reply that is being written. */
  let sent = "";
  let separator = "";
  let isSilent = true;

  function say(text: string): void {
    if (text === "") return;
    send(separator + text);
    [separator, isSilent] = ["", false];
  }

  function endParagraph(closing = ""): void {
    if (sent !== "") say(closing);
    sent = "";
    separator = isSilent ? "" : "\n\n";
  }

  return {
    hear: (delta: string) => void (held += delta),

    /** Sends the deltas so far. Every event that came before them must have been read. */
    speak(): void {
      say(held);
      [sent, held] = [sent + held, ""];
    },

    read(event: Event): void {
      if (event.type === "model.failed") {
        held = "";
        endParagraph(STARTING_OVER);
      }
      if (event.type !== "model.responded") return;
      const { text } = event.data;
      const heard = sent + held;
      held = heard.startsWith(text) ? heard.slice(Math.max(text.length, sent.length)) : "";
      if (!text.startsWith(sent)) endParagraph(STARTING_OVER);
      say(text.slice(sent.length));
      endParagraph();
    },

    /** Adds words of Writ's own. */
    add(text: string): void {
      endParagraph();
      say(text);
    },
  };
}
export type Narrator = ReturnType<typeof createNarrator>;
