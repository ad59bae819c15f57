/** Holds a receipt's events to its seal, and names the first that departs from it. */

import { chainHash, type Event } from "../events.ts";
import { MARK_LENGTH, type SealClaims } from "../seal.ts";
import { describeEvent, type Finding } from "./finding.ts";

/** The marks only locate a change. The proof is the head, which is a whole hash. */
export function checkChain(events: Event[], { marks, head }: SealClaims): Finding | undefined {
  const sealed = marks.length / MARK_LENGTH;
  let previous = "";
  for (let index = 0; index < Math.max(events.length, sealed); index++) {
    const mark = marks.slice(index * MARK_LENGTH, (index + 1) * MARK_LENGTH);
    const belongsHere = (event: Event) => index < sealed && chainHash(previous, event).startsWith(mark);
    const event = events[index];
    const hash = event && chainHash(previous, event);
    if (index < sealed && hash?.startsWith(mark) && hash === event?.hash) {
      previous = hash;
      continue;
    }
    const rightful = events.findIndex((other, place) => place >= index && belongsHere(other));
    return { ...diagnose(events, index, rightful, sealed, mark), position: index + 1 };
  }
  if (previous === head) return undefined;
  return { fault: "changed", problem: "An event was changed: the events do not lead to the hash that was sealed." };
}

/**
 * `rightful` is the place of the event that was sealed at `index`, or -1. It is found by content, since whoever
 * altered the events may have worked out their hashes again.
 */
function diagnose(events: Event[], index: number, rightful: number, sealed: number, mark: string): Finding {
  const here = describeEvent(events, index);
  const surplus = events.length - sealed;
  if (index >= sealed || (rightful > index && surplus > 0)) {
    return { fault: "added", problem: `An event was added: ${here} was not sealed in this place.` };
  }
  if (rightful > index) {
    return {
      fault: "moved",
      problem: `An event was moved: ${describeEvent(events, rightful)} belongs before ${here}.`,
    };
  }
  if (rightful === -1 && surplus < 0 && !events[index]?.hash.startsWith(mark)) {
    const place = index === 0 ? "came first" : `followed ${describeEvent(events, index - 1)}`;
    return { fault: "dropped", problem: `An event was dropped: the one that ${place} is missing.` };
  }
  return { fault: "changed", problem: `An event was changed: ${here} is not as it was sealed.` };
}
