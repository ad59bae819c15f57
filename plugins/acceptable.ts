/** What Writ accepts from a server or a document that it does not control. */

/** The size of an OpenAPI document. */
export const MAX_DOCUMENT_BYTES = 64 * 2 ** 20;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A `*` would read as a wildcard in a role, and an invisible character would disguise one tool as another. */
export function isToolName(name: unknown): name is string {
  return typeof name === "string" && /^[^*\s\p{C}]{1,128}$/u.test(name);
}

export function mediaTypeOf(contentType: string): string {
  return contentType.replace(/;.*/s, "").trim().toLowerCase();
}

/** Providers refuse a whole request over any other kind of image. */
export function isImageType(mediaType: unknown): mediaType is string {
  return typeof mediaType === "string" && /^image\/(png|jpeg|gif|webp)$/.test(mediaType);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
