import { Pool } from "undici";

/** The same lean client drives every system, so that its own cost is equal and small. */
export function jsonPoster(origin: string, headers: Record<string, string> = {}) {
  const pool = new Pool(origin);
  const allHeaders = { "content-type": "application/json", ...headers };
  return (path: string, body: unknown) =>
    new Promise<{ status: number; body: any }>((resolve, reject) => {
      const chunks: Buffer[] = [];
      let status = 0;
      pool.dispatch(
        { method: "POST", path, headers: allHeaders, body: JSON.stringify(body) },
        {
          onRequestStart() {},
          onResponseStart: (_controller, code) => void (status += code),
          onResponseData: (_controller, chunk) => void chunks.push(chunk),
          onResponseEnd: () => resolve({ status, body: JSON.parse(Buffer.concat(chunks).toString()) }),
          onResponseError: (_controller, error) => reject(error),
        },
      );
    });
}
