/** Amounts as the command and the console write them. */

export const count = (amount: number) => amount.toLocaleString("en");

export const counted = (amount: number, singular: string) => `${count(amount)} ${singular}${amount === 1 ? "" : "s"}`;

export function sizeText(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
