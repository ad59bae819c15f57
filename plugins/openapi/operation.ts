import type { ToolDescription } from "../toolset.ts";

/** How one value is written: in OpenAPI's `style` of that name, or as JSON text. */
export interface Serialization {
  name: string;
  style: "simple" | "label" | "matrix" | "form" | "spaceDelimited" | "pipeDelimited" | "deepObject" | "json";
  explode: boolean;
  /** An exploded object's keys become parameters. It may have only these keys, or any but these. */
  keys?: { only: string[] } | { except: string[] };
}

export interface Parameter extends Serialization {
  in: "path" | "query" | "headers";
}

export interface Body {
  format: "json" | "form" | "multipart" | "text";
  mediaType: string;
  /** The form fields that the document gives a style. */
  fields?: Serialization[];
}

/** A path, with what it takes to keep its parameters from leading to another one. */
export interface Route {
  template: string;
  /** The other paths that some value could turn this one into. */
  rivals?: string[];
  /** The parameters that may hold a slash, because `rivals` covers all that it could reach. */
  slashes?: string[];
}

/** All that a call needs, as plain JSON, so that the document need not be kept. */
export interface Operation {
  method: string;
  /** Present when the document gives this operation a server of its own. */
  baseUrl?: string;
  route: Route;
  parameters: Parameter[];
  body?: Body;
  accept?: string;
  /** The operation takes an `Idempotency-Key` header, which the daemon fills. */
  keyed?: true;
}

export type OpenApiTool = ToolDescription & { operation: Operation };
