import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { readOpenApi } from "../../../plugins/openapi/read.ts";
import { plainLink, serveOnLoopback } from "../../support/plain-link.ts";

const ajv = new Ajv2020({ strict: false, validateFormats: false, useDefaults: true, code: { optimize: false } });
const read = (spec: any, baseUrl?: string) => readOpenApi({ spec, baseUrl }, plainLink());
const documentOf = (paths: object, more = {}) => ({
  openapi: "3.0.3",
  servers: [{ url: "https://api.example.com" }],
  paths,
  ...more,
});
const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const posting = (schema: object) => ({ post: { requestBody: { content: { "application/json": { schema } } } } });

async function bodyOf(schema: object, schemas = {}, openapi = "3.0.3") {
  const { tools } = await read(documentOf({ "/a": posting(schema) }, { openapi, components: { schemas } }));
  const input: any = JSON.parse(JSON.stringify(tools[0]!.input));
  const validate = ajv.compile(input);
  return { input, schema: input.properties.body, accepts: (body: unknown) => validate({ body }) };
}

const YAML = `openapi: 3.1.0
servers:
  - url: "https://{region}.example.com/v1/"
    variables: { region: { default: eu } }
x-shared: &shared
  summary: Pets
  parameters: [{ name: limit, in: query, schema: { type: integer } }]
paths:
  /pets:
    get:
      <<: *shared
      operationId: pets/list
`;

test("reads YAML with anchors and merge keys, however it was saved and however long", async () => {
  const clean = await read(YAML);
  assert.equal(clean.baseUrl, "https://eu.example.com/v1");
  assert.deepEqual(clean.tools[0]!.input, {
    type: "object",
    properties: { query: { type: "object", properties: { limit: { type: "integer" } }, additionalProperties: false } },
    additionalProperties: false,
  });
  assert.deepEqual(await read(`\uFEFF${YAML.replaceAll("\n", "\r\n")}`), clean);
  assert.deepEqual(await read(YAML.replaceAll("\n", "\r")), clean);
  assert.deepEqual(await read(`${YAML}# ${"x".repeat(70_000)}`), clean);
});

test("says what is wrong with a document", async () => {
  const paths = { "/a": { get: {} } };
  const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n");
  const cases: [unknown, RegExp][] = [
    ['\uFEFF{"swagger": "2.0"}', /Swagger 2/],
    ["./openapi.yaml", /not an OpenAPI document/],
    [{ openapi: "4.0.0" }, /4.0.0 is not supported/],
    ["openapi: 3.0.0\npaths:\n\t/a: {}", /line 3/],
    [`openapi: 3.0.0\n# ${"x".repeat(70_000)}\nopenapi: 3.1.0`, /unique at line 3/],
    [`a0: &a0 [x]\n${bomb}`, /alias count/],
    [{ openapi: "3.0.0", paths }, /no absolute server URL; set baseUrl/],
    [documentOf(paths, { servers: [{ url: "https://{tenant}.example.com" }] }), /{tenant} has no default/],
    [documentOf(paths, { servers: [{ url: "https://a:b@example.com" }] }), /no password/],
    [documentOf({}), /no usable operation/],
  ];
  for (const [spec, message] of cases) await assert.rejects(read(spec), message);
});

test("fetches a URL, and resolves a relative server against it", async (t) => {
  const spec = documentOf(
    { "/a": { get: {}, put: { servers: [{ url: "/upload" }] } } },
    { servers: [{ url: "../v2" }] },
  );
  const { url, close } = await serveOnLoopback((request, reply) => {
    reply.writeHead(request.url === "/docs/api.json" ? 200 : 404).end(JSON.stringify(spec));
  });
  t.after(close);
  const { baseUrl, tools } = await read(`${url}/docs/api.json`);
  assert.deepEqual([baseUrl, tools[1]!.operation.baseUrl], [`${url}/v2`, `${url}/upload`]);
  assert.equal((await read(spec, "https://example.com/")).tools[1]!.operation.baseUrl, undefined);
  await assert.rejects(read(`${url}/gone`), /HTTP 404/);
});

test("names do not depend on the order of operations, and effects follow the method", async () => {
  const paths = Object.entries({
    "/a/{id}": { get: {}, put: { operationId: "same" }, patch: { operationId: "edit an a*" } },
    "/b": { delete: { operationId: "same" }, post: { operationId: "b/create" } },
  });
  const named = async (entries: typeof paths) =>
    (await read(documentOf(Object.fromEntries(entries)))).tools.map((tool) => `${tool.name} ${tool.effect}`).sort();
  const names = await named(paths);
  assert.match(names.join(), /^b\/create write,edit_an_a write,get_a_id read(,same_[0-9a-f]{8} idempotent){2}$/);
  assert.deepEqual(await named(paths.toReversed()), names);
});

test("leaves out what it cannot use, with a warning each", async () => {
  const { tools, warnings } = await read(
    documentOf({
      "/good": { get: {} },
      "/remote": posting({ $ref: "other.yaml#/Pet" }),
      "/dangling": posting(ref("Nothing")),
      "/file": { post: { requestBody: { required: true, content: { "application/octet-stream": {} } } } },
      "@example.com/": { get: {} },
    }),
  );
  assert.equal(tools.length, 1);
  assert.match(warnings.join("\n"), /must start with.*\n.*bundle the document.*\n.*points to nothing\n.*is a file/);
});

test("3.0's own keywords become JSON Schema, and noise is dropped", async () => {
  const properties = {
    id: ref("Id"),
    size: { type: "number", minimum: 0, exclusiveMinimum: true, maximum: "9", exclusiveMaximum: false, example: 1 },
    kind: { type: "string", enum: ["a", 1], nullable: true, "x-go-name": "Kind" },
    owner: { ...ref("Owner"), nullable: true },
    example: { type: "string", required: true, pattern: "(?i)x", format: "slug" },
  };
  const { schema } = await bodyOf(
    { type: "object", required: ["id", "size"], properties },
    { Id: { type: "string", readOnly: true }, Owner: { type: "object" } },
  );
  assert.deepEqual(schema, {
    type: "object",
    required: ["size"],
    properties: {
      size: { type: "number", exclusiveMinimum: 0, maximum: 9 },
      kind: { type: ["string", "null"], enum: ["a", "1", null] },
      owner: { anyOf: [{ type: "object" }, { type: "null" }] },
      example: { type: "string" },
    },
  });
});

test("a default is told to the model, and never filled in", async () => {
  const { schema } = await bodyOf({ properties: { private: { type: "boolean", default: false } } });
  assert.deepEqual(schema.properties.private, { type: "boolean", description: "Default: false." });
});

test("keywords beside a reference count in 3.1 only", async () => {
  const narrowed = [{ ...ref("N"), maximum: 5 }, { N: { type: "integer" } }] as const;
  assert.equal((await bodyOf(...narrowed, "3.1.0")).accepts(6), false);
  assert.equal((await bodyOf(...narrowed, "3.0.3")).accepts(6), true);
});

test("circular references validate, even through an alias or a discriminator", async () => {
  const tree = await bodyOf(ref("Tree"), {
    Tree: { properties: { n: { type: "integer" }, children: { items: ref("Alias") } } },
    Alias: ref("Tree"),
  });
  assert.equal(tree.accepts({ children: [{ children: [{ n: 1 }] }] }), true);
  assert.equal(tree.accepts({ children: [{ children: [{ n: "1" }] }] }), false);
  const pet = await bodyOf(ref("Pet"), {
    Pet: { required: ["kind"], discriminator: { propertyName: "kind" }, oneOf: [ref("Cat"), ref("Dog")] },
    Cat: { allOf: [ref("Pet")] },
    Dog: { allOf: [ref("Pet")] },
  });
  assert.deepEqual([pet.accepts({ kind: "cat" }), pet.accepts({})], [true, false]);
});

test("references that double at each level stay small", async () => {
  const level = (n: number) => [`L${n}`, { properties: n === 60 ? {} : { a: ref(`L${n + 1}`), b: ref(`L${n + 1}`) } }];
  const { input } = await bodyOf(ref("L0"), Object.fromEntries(Array.from({ length: 61 }, (_, n) => level(n))));
  assert.ok(JSON.stringify(input).length < 6000);
});

test("all of GitHub's API becomes tools whose schemas compile", async () => {
  const path = createRequire(import.meta.url).resolve("@octokit/openapi/generated/api.github.com.json");
  const { baseUrl, tools, warnings } = await read(readFileSync(path, "utf8"));
  assert.equal(baseUrl, "https://api.github.com");
  assert.deepEqual(warnings, []);
  assert.ok(tools.length > 1000 && tools.some((tool) => tool.name === "repos/get"));
  for (const input of new Set(tools.map((tool) => JSON.stringify(tool.input)))) ajv.compile(JSON.parse(input));
});
