import { isRecord } from "./json-value.ts";
import type { Step } from "./path.ts";

type Schema = Record<string, unknown>;

/** What a tool's schema says of one field. It errs towards saying less, so that no warning is a false one. */
type Field =
  | { present: false; siblings: string[]; step: Step }
  | {
      present: true;
      /** JSON types, with `integer` as `number`. Left out when any type may come. */
      types: string[] | undefined;
      /** Left out unless the schema lists every value. */
      values: unknown[] | undefined;
      hasMinimum: boolean;
    };

const ANYTHING: Schema = {};

export function describeField(root: Schema, steps: readonly Step[]): Field {
  let shapes = alternatives([root], root);
  for (const step of steps) {
    const children = shapes.flatMap((shape) => childSchemas(shape, step));
    if (children.length === 0) {
      const siblings = shapes.flatMap(({ properties }) => (isRecord(properties) ? Object.keys(properties) : []));
      return { present: false, siblings, step };
    }
    shapes = alternatives(children, root);
  }
  return {
    present: true,
    types: gather(shapes, typesOf),
    values: gather(shapes, valuesOf),
    hasMinimum: shapes.some((shape) => "minimum" in shape || "exclusiveMinimum" in shape || valuesOf(shape)),
  };
}

function gather<Item>(shapes: Schema[], read: (shape: Schema) => Item[] | undefined): Item[] | undefined {
  const lists = shapes.map(read);
  return lists.length > 0 && lists.every((list) => list !== undefined) ? [...new Set(lists.flat())] : undefined;
}

function typesOf({ type, nullable }: Schema): string[] | undefined {
  if (type === undefined) return undefined;
  const names = [type, nullable === true ? "null" : []].flat().filter((name) => typeof name === "string");
  return names.map((name) => (name === "integer" ? "number" : name));
}

function valuesOf(shape: Schema): unknown[] | undefined {
  if ("const" in shape) return [shape.const];
  return Array.isArray(shape.enum) ? shape.enum : undefined;
}

function childSchemas(shape: Schema, step: Step): unknown[] {
  if (typesOf(shape)?.includes(typeof step === "string" ? "object" : "array") === false) return [];
  if (typeof step !== "string") return [shape.prefixItems ? ANYTHING : (shape.items ?? ANYTHING)];
  const { properties, patternProperties, additionalProperties } = shape;
  if (isRecord(properties) && Object.hasOwn(properties, step)) return [properties[step]];
  if (patternProperties) return [ANYTHING];
  if (additionalProperties !== undefined) return additionalProperties ? [additionalProperties] : [];
  // A schema that lists its properties admits others by default, but no tool reads them.
  return properties ? [] : [ANYTHING];
}

/** Flattens references and combinators into the shapes that a value may have. Each is met once, so cycles end. */
function alternatives(schemas: unknown[], root: Schema): Schema[] {
  const pending = new Set(schemas);
  const shapes: Schema[] = [];
  for (const next of pending) {
    const schema = isRecord(next) ? next : ANYTHING;
    const parts = [schema.anyOf, schema.oneOf, schema.allOf, schema.then, schema.else].flat().filter(Boolean);
    if (typeof schema.$ref === "string") parts.push(resolveReference(schema.$ref, root));
    for (const part of parts) pending.add(part);
    if (parts.length === 0 || schema.properties || schema.items) shapes.push(schema);
  }
  return shapes;
}

function resolveReference(reference: string, root: Schema): unknown {
  const [start, ...keys] = reference.split("/");
  let target: unknown = start === "#" ? root : undefined;
  for (const key of keys) {
    target = isRecord(target) ? target[key.replaceAll("~1", "/").replaceAll("~0", "~")] : undefined;
  }
  return target;
}
