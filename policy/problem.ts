import { show } from "./json-value.ts";

export interface Problem {
  /** Where in the role, such as `allow[2].where[0].value`. */
  path: string;
  message: string;
}

const MAX_UNKNOWN_FIELDS = 8;

export function unknownFields(record: object, known: readonly string[], at: string): Problem[] {
  return Object.keys(record)
    .filter((field) => !known.includes(field))
    .slice(0, MAX_UNKNOWN_FIELDS)
    .map((field) => ({
      path: `${at}.${field}`,
      message: `${show(field)} is not a field here; the fields are ${known.join(", ")}`,
    }));
}

export function describeProblems(problems: readonly Problem[]): string {
  return problems.map(({ path, message }) => `${path}: ${message}`).join("; ");
}

/** The end of a message that offers the nearest candidate, or nothing when none is near. */
export function didYouMean(typed: string, candidates: Iterable<string>): string {
  let nearest = "";
  let fewestEdits = typed.length > 4 ? 3 : 2;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - typed.length) >= fewestEdits) continue;
    const edits = editDistance(typed.toLowerCase(), candidate.toLowerCase());
    if (edits < fewestEdits) [nearest, fewestEdits] = [candidate, edits];
  }
  return nearest && ` (did you mean ${nearest}?)`;
}

function editDistance(left: string, right: string): number {
  let above = Array.from({ length: right.length + 1 }, (_, column) => column);
  for (let row = 0; row < left.length; row++) {
    const current = [row + 1];
    for (let column = 0; column < right.length; column++) {
      const replaced = (above[column] ?? 0) + (left[row] === right[column] ? 0 : 1);
      current.push(Math.min(replaced, (above[column + 1] ?? 0) + 1, (current[column] ?? 0) + 1));
    }
    above = current;
  }
  return above[right.length] ?? 0;
}
