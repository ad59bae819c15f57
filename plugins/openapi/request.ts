import { randomUUID } from "node:crypto";
import { isRecord } from "../acceptable.ts";
import type { OutboundRequest } from "../toolset.ts";
import type { Body, Operation } from "./operation.ts";
import { fillRoute } from "./route.ts";
import { expand, jsonText, pairs, plainText } from "./serialize.ts";

/** The request for one call. Throws when a value cannot be sent as just a value. */
export function buildRequest(
  baseUrl: string,
  operation: Operation,
  input: Record<string, unknown>,
  idempotencyKey: string,
): OutboundRequest {
  const path = new Map<string, string>();
  const query: string[][] = [];
  const headers: Record<string, string> = { accept: operation.accept ?? "application/json, */*;q=0.8" };
  // Some APIs, GitHub's among them, refuse a request that names no client.
  headers["user-agent"] = "writ";
  if (operation.keyed) headers["idempotency-key"] = idempotencyKey;

  for (const parameter of operation.parameters) {
    const { name } = parameter;
    const group = input[parameter.in];
    const value = (isRecord(group) && Object.hasOwn(group, name) ? group[name] : undefined) ?? undefined;
    if (parameter.in === "path") path.set(name, expand(parameter, value ?? "", "path"));
    else if (parameter.in === "query") query.push(pairs(parameter, value));
    else if (value !== undefined) headers[name.toLowerCase()] = headerValue(name, expand(parameter, value, "headers"));
  }

  const address = (operation.baseUrl ?? baseUrl) + fillRoute(operation.route, path);
  const search = query.flat().join("&");
  const url = search === "" ? address : `${address}${address.includes("?") ? "&" : "?"}${search}`;
  if (!operation.body || input.body === undefined) return { url, method: operation.method, headers };
  const { contentType, body } = encodeBody(operation.body, input.body);
  return { url, method: operation.method, headers: { ...headers, "content-type": contentType }, body };
}

function headerValue(name: string, text: string): string {
  if (/^[\t -~]*$/.test(text)) return text;
  throw new Error(`headers.${name} may hold only printable ASCII, on one line`);
}

function encodeBody({ format, mediaType, fields = [] }: Body, value: unknown): { contentType: string; body: string } {
  if (format === "json") return { contentType: mediaType, body: jsonText(value) };
  if (format === "text") return { contentType: `${mediaType}; charset=utf-8`, body: plainText(value) };
  if (!isRecord(value)) throw new Error("body must be an object of form fields");
  if (Object.hasOwn(value, "_method")) throw new Error("body._method could reach another operation");
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  if (format === "form") {
    const written = entries.flatMap(([name, item]) => {
      const styled = fields.find((field) => field.name === name);
      return pairs(styled ?? { name, style: isRecord(item) ? "json" : "form", explode: true }, item);
    });
    return { contentType: mediaType, body: written.join("&") };
  }
  // FormData would rewrite the line endings inside each value.
  const boundary = randomUUID();
  const parts = entries.flatMap(([name, items]) =>
    [items].flat().map((item) => `--${boundary}\r\n${part(name, item)}`),
  );
  return { contentType: `${mediaType}; boundary=${boundary}`, body: `${parts.join("")}--${boundary}--\r\n` };
}

function part(name: string, value: unknown): string {
  const disposition = `Content-Disposition: form-data; name="${name.replace(/["\\\r\n]/g, encodeURIComponent)}"\r\n`;
  const type = typeof value === "object" ? "Content-Type: application/json\r\n" : "";
  return `${disposition}${type}\r\n${plainText(value)}\r\n`;
}
