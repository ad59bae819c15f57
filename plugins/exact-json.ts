const isLong = (token: string) => /[\d.]{16}/.test(token) && Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER;

/** For a sender that cannot be asked to change: an integer beyond 2^53 becomes a string, where it would be rounded. */
export function parseKeepingDigits(json: string): unknown {
  const value: unknown = JSON.parse(json);
  if (!/[\d.]{16}/.test(json)) return value;
  let inString = false;
  const exact = json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    return !inString && isLong(token) ? `"${token}"` : token;
  });
  return exact === json ? value : JSON.parse(exact);
}
