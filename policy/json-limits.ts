/** What JSON from outside must keep to, so that the value that is decided on is the one that was meant. */

export const MAX_JSON_DEPTH = 64;

/**
 * Past 2^53 a number has gaps, and a 64-bit id that parsing had rounded would name someone else's record. The digits may
 * have been lost at an earlier hop, so the value is judged and not its text. Only one too large for an id can pass,
 * if it is as short as 6.02e23.
 */
export function mayBeRounded(number: number): boolean {
  return Math.abs(number) > Number.MAX_SAFE_INTEGER && /[\d.]{16}/.test(String(number));
}

function numberFlaw(number: number, path: (string | number)[], mayRound: RegExp | undefined): string | undefined {
  // `1e999` parses as Infinity, which would be decided on as a number, and then stored and sent as null.
  if (!Number.isFinite(number)) return "holds a number that is too large";
  if (!mayBeRounded(number)) return undefined;
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${step.slice(0, 64).toWellFormed()}`));
  const place = steps.join("").replace(/^\./, "");
  if (mayRound?.test(place)) return undefined;
  return `holds an integer too long to be kept exact${place && ` at ${place}`}, so write it as a string`;
}

/** Why a value cannot be taken in, as words that follow its name. `mayRound` matches paths whose numbers go unused. */
export function flawIn(whole: unknown, mayRound?: RegExp): string | undefined {
  const path: (string | number)[] = [];
  function search(value: unknown): string | undefined {
    if (typeof value === "number") return numberFlaw(value, path, mayRound);
    if (typeof value !== "object" || value === null) return undefined;
    // Deep nesting would overflow the stack of whatever later walks the value.
    if (path.length === MAX_JSON_DEPTH) return `nests more than ${MAX_JSON_DEPTH} levels deep`;
    for (const step of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      path.push(step);
      const flaw = search(Reflect.get(value, step));
      if (flaw) return flaw;
      path.pop();
    }
    return undefined;
  }
  return search(whole);
}

/** Counts the commas and opening brackets outside strings, since what parsing costs follows those and not the size. */
export function holdsMoreValuesThan(max: number, json: string): boolean {
  if (json.length <= max) return false;
  let [values, inString] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') inString = !inString;
    else if (character === "\\") at++;
    else if (!inString && (character === "," || character === "[" || character === "{") && ++values > max) return true;
  }
  return false;
}
