import { randomFillSync } from "node:crypto";

/** In byte order, so that ids sort by the time at which they were made. */
const ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const TIME_DIGITS = 8;
const COUNTER_DIGITS = 2;
const RANDOM_DIGITS = 10;

const entropy = new Uint8Array(RANDOM_DIGITS * 400);
let entropyUsed = entropy.length;
let lastMs = 0;
let counter = 0;

export const ID_PATTERN = `^[a-z]+_[0-9A-Za-z]{${TIME_DIGITS + COUNTER_DIGITS + RANDOM_DIGITS}}$`;

function digits(value: number, count: number): string {
  let text = "";
  for (let rest = value; text.length < count; rest = Math.floor(rest / ALPHABET.length)) {
    text = ALPHABET.charAt(rest % ALPHABET.length) + text;
  }
  return text;
}

/** Makes an id such as `turn_0VbXk3Qe00h2Lm9TzAq1`. Those made by one thread sort in the order made. */
export function newId(prefix: string): string {
  const now = Date.now();
  if (now > lastMs || ++counter === ALPHABET.length ** COUNTER_DIGITS) {
    lastMs = Math.max(now, lastMs + 1);
    counter = 0;
  }
  if (entropyUsed === entropy.length) {
    randomFillSync(entropy);
    entropyUsed = 0;
  }
  let id = `${prefix}_${digits(lastMs, TIME_DIGITS)}${digits(counter, COUNTER_DIGITS)}`;
  for (const byte of entropy.subarray(entropyUsed, entropyUsed + RANDOM_DIGITS)) {
    id += ALPHABET.charAt(byte % ALPHABET.length);
  }
  entropyUsed += RANDOM_DIGITS;
  return id;
}
