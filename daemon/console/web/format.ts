const whole = new Intl.NumberFormat("en");
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export const count = (amount: number) => whole.format(amount);

export const counted = (amount: number, singular: string) => `${count(amount)} ${singular}${amount === 1 ? "" : "s"}`;

/** One model call may cost a small part of a cent. */
export const usd = (amount: number) => (amount > 0 && amount < 0.01 ? cents : dollars).format(amount);

export function bytes(size: number): string {
  if (size < 1024) return `${size} B`;
  return size < 2 ** 20 ? `${(size / 1024).toFixed(1)} KiB` : `${(size / 2 ** 20).toFixed(1)} MiB`;
}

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
