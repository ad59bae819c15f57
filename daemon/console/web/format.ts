import { counted } from "../../amounts.ts";

const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

/** One model call may cost a small part of a cent. */
export const usd = (amount: number) => (amount > 0 && amount < 0.01 ? cents : dollars).format(amount);

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

export function fromNow(at: string): string {
  const ms = Date.parse(at) - Date.now();
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= size) ?? [];
  if (unit === undefined) return ms > 2000 ? "in under a minute" : "just now";
  return relative.format(Math.round(ms / size), unit);
}

export function between(from: string, to: string): string {
  const ms = Date.parse(to) - Date.parse(from);
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? [];
  if (unit !== undefined) return counted(Math.round(ms / size), unit);
  return ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export const clipped = (text: string, length: number) =>
  text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
