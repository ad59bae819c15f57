/** Serves the console's pages, which the build has bundled from web/. */

import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";
import Type from "typebox";
import { type Route, route } from "../api/route.ts";
import { WritError } from "../errors.ts";

const MEDIA_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

/** With Trusted Types required and no policy allowed, the browser itself refuses to read any string as markup. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' blob:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

async function readBundled(name: string): Promise<Buffer> {
  const missing = new WritError(
    "not_found",
    "The console has no such file. In a checkout, `npm run build` makes them.",
  );
  if (!/^[\w-]+\.(html|js|css|svg)$/.test(name)) throw missing;
  const root = dirname(createRequire(import.meta.url).resolve("writd/package.json"));
  return readFile(join(root, "dist/console", name)).catch((error: NodeJS.ErrnoException) => {
    throw ["ENOENT", "ENAMETOOLONG"].includes(error.code ?? "") ? missing : error;
  });
}

export function fileRoutes(): Route[] {
  // Mail and chat programs add parameters of their own to a link.
  const page = { method: "GET", access: "public", query: Type.Object({}) } satisfies Partial<Route>;
  return [
    ...["/", "/console"].map((path) =>
      route({
        ...page,
        path,
        summary: "Go to the console",
        status: 302,
        // A relative address stays right under a proxy's prefix.
        handle: async ({ reply }) => reply.redirect("console/"),
      }),
    ),
    route({
      ...page,
      path: "/console/*",
      summary: "The console's page, scripts and styles, which hold no data",
      reply: Type.String(),
      async handle({ param, reply }) {
        const name = param("rest") || "index.html";
        const bytes = await readBundled(name);
        reply.headers({ ...HEADERS, "content-type": MEDIA_TYPES[extname(name)] });
        return bytes;
      },
    }),
  ];
}
