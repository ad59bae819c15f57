import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { createNarrator } from "../../../../daemon/services/chat/narrator.ts";
import { runs } from "../../../fuzz/runs.ts";

const responded = (text: string): any => ({ type: "model.responded", data: { text } });

function narration(tell: (narrator: ReturnType<typeof createNarrator>) => void): string {
  let text = "";
  tell(createNarrator((piece) => (text += piece)));
  return text;
}

test("each reply is told once, however far its events lag behind the deltas", () => {
  const reply = fc.record({ deltas: fc.array(fc.tuple(fc.string(), fc.boolean())) });
  fc.assert(
    fc.property(fc.array(reply), (replies) => {
      const texts = replies.map(({ deltas }) => deltas.map(([delta]) => delta).join(""));
      const told = narration((narrator) => {
        const unread: any[] = [];
        const catchUp = () => unread.splice(0).forEach(narrator.read);
        for (const [position, { deltas }] of replies.entries()) {
          for (const [delta, isPrompt] of deltas) {
            narrator.hear(delta);
            if (!isPrompt) continue;
            catchUp();
            narrator.speak();
          }
          unread.push(responded(texts[position]));
        }
        catchUp();
      });
      assert.equal(told, texts.filter((text) => text !== "").join("\n\n"));
    }),
    runs(100),
  );
});

test("words from an attempt that failed are marked if they were sent, and dropped if not", () => {
  const afterFailure = (wasSent: boolean) =>
    narration((narrator) => {
      narrator.hear("It is fi");
      if (wasSent) narrator.speak();
      narrator.read({ type: "model.failed" } as any);
      narrator.read(responded("It is four."));
    });
  assert.equal(afterFailure(false), "It is four.");
  assert.equal(afterFailure(true), "It is fi\n\n[The model was interrupted, and starts again.]\n\nIt is four.");
});
