/** The shapes in which a secret may come back. Each character is matched alone, as encoders escape different ones. */

/** For each character in turn, every way to write it. The first is the character itself. */
export type Form = string[][];

/** Anything shorter is a stand-in for a key, and removing it would wreck ordinary text. */
const MIN_SECRET_LENGTH = 4;
const MIN_BASE64_LENGTH = 6;

function spellingsOf(character: string): string[] {
  const bytes = Buffer.from(character);
  const byteHex = bytes.toString("hex");
  const unitHex = Buffer.from(character, "utf16le").swap16().toString("hex");
  const escaped = [
    ...[byteHex, byteHex.toUpperCase()].map((hex) => hex.replace(/../g, "%$&")),
    ...[unitHex, unitHex.toUpperCase()].map((hex) => hex.replace(/..../g, "\\u$&")),
    character === "/" ? "\\/" : JSON.stringify(character).slice(1, -1),
    character === " " ? "+" : character,
  ];
  const escapedTwice = escaped.flatMap((text) => [encodeURIComponent(text), JSON.stringify(text).slice(1, -1)]);
  // Bodies and headers are searched as Latin-1, in which each byte is one character.
  return [...new Set([character, bytes.toString("latin1"), ...escaped, ...escapedTwice])];
}

/** The digits that depend on the secret alone, at each of the three offsets at which it can lie in a longer text. */
function base64Cores(secret: string): string[] {
  const bytes = Buffer.from(secret);
  return [0, 1, 2].flatMap((offset) => {
    const shifted = Buffer.concat([Buffer.alloc(offset), bytes]);
    const [start, end] = [Math.ceil((offset * 4) / 3), Math.floor((shifted.length * 4) / 3)];
    if (end - start < MIN_BASE64_LENGTH) return [];
    return [shifted.toString("base64").slice(start, end), shifted.toString("base64url").slice(start, end)];
  });
}

export function formsOf(secrets: readonly string[]): Form[] {
  const texts = secrets
    .map((secret) => secret.trim().toWellFormed())
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap((secret) => [secret, Buffer.from(secret).toString("base64"), ...base64Cores(secret)]);
  const spellings = new Map<string, string[]>();
  return [...new Set(texts)].map((text) =>
    Array.from(text, (character) => {
      const known = spellings.get(character) ?? spellingsOf(character);
      spellings.set(character, known);
      return known;
    }),
  );
}
