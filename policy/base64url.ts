/**
 * Gives nothing unless the text is the one encoding of its bytes, so that a signature cannot be spelt in two ways.
 * It uses no `Buffer`, because receipts are checked in browsers too.
 */
export function fromBase64url(text: string): Uint8Array | undefined {
  if (!/^[\w-]*$/.test(text) || text.length % 4 === 1) return undefined;
  const base64 = text.replaceAll("-", "+").replaceAll("_", "/");
  const binary = atob(base64);
  if (!btoa(binary).startsWith(base64)) return undefined;
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}
