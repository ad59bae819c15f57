import { Document, visit } from "yaml";
import { doubtAboutUnquoted } from "../files/faults.ts";
import { safeText } from "./safe-text.ts";

/** YAML that reads back as this very value, even after it has been made safe for a terminal. */
export function toYaml(value: unknown): string {
  const document = new Document(value, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      const text = node.value;
      if (typeof text !== "string") return;
      const isOdd = text === "<<" || safeText(text) !== text || (!text.includes("\n") && doubtAboutUnquoted(text));
      if (isOdd) node.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}
