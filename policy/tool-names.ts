import { sha256 } from "./canonical-json.ts";

/** No toolset may take one of these. `tools` holds the finder and the caller. */
export const BUILTIN_NAMESPACES = [
  "artifacts",
  "feeds",
  "images",
  "memory",
  "roles",
  "schedules",
  "sites",
  "tools",
  "wait",
  "web",
];

/** `tool:workspace:billing.refund` gives `billing.refund`. */
export function shortName(toolId: string): string {
  return toolId.replace(/^tool:(builtin|workspace):/, "");
}

/** Reads `billing.refund` or `billing__refund` as the id that it stands for, whether or not there is such a tool. */
export function toolIdFor(name: string): string {
  if (name.startsWith("tool:")) return name;
  const dotted = name.includes(".") ? name : name.replace("__", ".");
  const scope = BUILTIN_NAMESPACES.includes(dotted.split(".", 1)[0] ?? "") ? "builtin" : "workspace";
  return `tool:${scope}:${dotted}`;
}

const LEGAL_WIRE_NAME = /^[A-Za-z_][A-Za-z0-9_-]{0,63}$/;

/**
 * The name that models see. It depends on the id alone, so it stays the same as other tools come and go: the plain
 * form is used only when it reads back as this very id, and any other name ends in a digest of the id.
 */
export function wireName(toolId: string): string {
  const plain = shortName(toolId).replace(".", "__");
  if (LEGAL_WIRE_NAME.test(plain) && toolIdFor(plain) === toolId && !/_[0-9a-f]{10}$/.test(plain)) return plain;
  const readable = plain.replace(/[^A-Za-z0-9_-]|^[^A-Za-z]/g, "_").slice(0, 53);
  return `${readable}_${sha256(toolId, "hex").slice(0, 10)}`;
}
