import { invalid } from "../../errors.ts";

/** Takes line breaks, as `base64` writes them, and either alphabet. `Buffer.from` alone would skip over anything else. */
export function decodeBase64(field: string, text: string): Buffer {
  const digits = text.replace(/\s+/g, "").replace(/={1,2}$/, "");
  if (/[^\w+/-]/.test(digits) || digits.length % 4 === 1) throw invalid(field, "is not base64");
  return Buffer.from(digits, "base64");
}
