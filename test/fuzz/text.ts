import fc from "fast-check";

const AWKWARD = [
  "",
  " ",
  "\n",
  "\r",
  "\t",
  "\0",
  "\u0085",
  "\u00a0",
  "\u2028",
  "\ufeff",
  "é",
  "😀",
  "\ud83d",
  "__proto__",
];

/** Text made of a grammar's own tokens, which gets much further into a parser than random characters do. */
export const textFrom = (tokens: string[], maxLength = 10) =>
  fc.string({
    unit: fc.oneof({ arbitrary: fc.constantFrom(...tokens), weight: 6 }, fc.constantFrom(...AWKWARD)),
    maxLength,
  });
