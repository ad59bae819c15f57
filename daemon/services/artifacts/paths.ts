import Type from "typebox";
import { invalid } from "../../errors.ts";
import { checkKeyText } from "../../validation.ts";

const MAX_LENGTH = 1024;

export const ArtifactPath = Type.String({
  minLength: 1,
  maxLength: MAX_LENGTH,
  description: "Relative, such as reports/may.md",
});

/** Holds a folder for each thread, with the outputs that were too large to show. */
export const OUTPUT_FOLDER = "tool-output/";

/** An artifact has one spelling, so that a role's condition on the path cannot be dodged with another. */
export function checkPath(field: string, path: string): void {
  checkKeyText(field, path);
  if (path.length > MAX_LENGTH) throw invalid(field, `must have at most ${MAX_LENGTH} characters`);
  if (path.includes("\\") || path.split("/").some((segment) => ["", ".", ".."].includes(segment))) {
    throw invalid(field, "must be relative, such as reports/may.md, with no backslash and no empty, . or .. part");
  }
}
