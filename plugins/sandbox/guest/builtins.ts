/** Corrects the built-ins that would otherwise give a wrong answer without a word. */

let randomWords: Uint32Array = new Uint32Array();
let usedWords = 0;

/** Whatever top-level code left unused is in the image, where each call would find the same numbers. */
export function discardRandomWords(): void {
  usedWords = randomWords.length;
}

function randomWord(): number {
  if (usedWords === randomWords.length) {
    randomWords = crypto.getRandomValues(new Uint32Array(256));
    usedWords = 0;
  }
  return randomWords[usedWords++] ?? 0;
}

/** QuickJS has no locale data, and ignores these arguments. */
function refuseLocales(prototype: object, name: string, plainArguments = 0): void {
  const original: (...values: unknown[]) => unknown = Reflect.get(prototype, name);
  Reflect.set(prototype, name, function (this: unknown, ...values: unknown[]) {
    if (values.slice(plainArguments).some((value) => value !== undefined)) {
      throw new TypeError(`${name} cannot take a locale or options, because the sandbox has no Intl.`);
    }
    return original.apply(this, values);
  });
}

export function correctBuiltins(): void {
  // The engine's own generator keeps its state in the image, so it would repeat in every call.
  Math.random = () => ((randomWord() >>> 5) * 2 ** 26 + (randomWord() >>> 6)) / 2 ** 53;
  for (const { prototype } of [Number, BigInt, Array, Date]) refuseLocales(prototype, "toLocaleString");
  for (const name of ["toLocaleDateString", "toLocaleTimeString"]) refuseLocales(Date.prototype, name);
  for (const name of ["toLocaleLowerCase", "toLocaleUpperCase"]) refuseLocales(String.prototype, name);
  refuseLocales(String.prototype, "localeCompare", 1);
}
