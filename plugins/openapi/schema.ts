import { isRecord } from "../acceptable.ts";
import { asList, asNode, lookUp, type Node, resolve } from "./document.ts";
import { isPattern, orNull, plainKeywords } from "./keywords.ts";

const MAX_SCHEMAS_PER_TOOL = 20_000;
const MAX_DEPTH = 64;
const MAX_INLINE_DEPTH = 16;
const CHILD_KEYWORDS = ["items", "additionalProperties", "unevaluatedProperties", "propertyNames", "contains"];
const SAME_VALUE_KEYWORDS = ["not", "if", "then", "else"];

/** The target of a `$ref`. It is converted once per tool, however often it is used. */
interface Definition {
  source: unknown;
  /** How deep its first use lies, were every definition above it written in place. */
  depth: number;
  schema: Node;
  uses: Set<Node>;
  /** The references that apply to the very value that this definition does. */
  sameValue: { use: Node; target: Definition }[];
}

interface Place {
  depth: number;
  /** The depth within the enclosing definition. */
  nesting: number;
  /** The definition that applies to the same value as this place, if one does. */
  owner?: Definition;
  readOnly?: Set<string>;
}

/** Converts the schemas of one operation into JSON Schema 2020-12 that needs nothing of the document. */
export class SchemaConverter {
  readonly #document: Node;
  readonly #definitions = new Map<string, Definition>();
  /** How many schemas have been visited, which bounds both time and size. */
  visited = 0;

  constructor(document: Node) {
    this.#document = document;
  }

  convert(source: unknown): Node {
    return this.#convert(source, { depth: 0, nesting: 0 });
  }

  /** Completes every converted schema, and returns the `$defs` that they need. */
  finish(): Node {
    // A map's iterator also reaches the entries that are added on the way.
    for (const owner of this.#definitions.values()) {
      owner.schema = this.#convert(owner.source, { depth: owner.depth, nesting: 0, owner });
    }
    const isShared = ({ uses, depth }: Definition) => uses.size > 1 || depth > MAX_INLINE_DEPTH;
    const named = [...this.#definitions].filter(([, definition]) => isShared(definition));
    const inlined = [...this.#definitions.values()].filter((definition) => !isShared(definition));
    cutLoops(this.#definitions.values());
    const shared = new Map<string, Node>();
    for (const [reference, { schema, uses }] of named) {
      let name = reference.replace(/.*\//s, "").replace(/[^A-Za-z0-9.-]/g, "-") || "schema";
      if (shared.has(name)) name += `_${shared.size}`;
      shared.set(name, schema);
      for (const use of uses) use.$ref = `#/$defs/${name}`;
    }
    // The last comes first, so that each schema is complete before it is copied into its one use.
    for (const { schema, uses } of inlined.reverse()) {
      for (const use of uses) {
        delete use.$ref;
        Object.assign(use, { ...schema, ...use });
      }
    }
    return Object.fromEntries(shared);
  }

  /** The schemas that make up an object: itself, and whatever it takes in through `allOf`. */
  partsOf(source: unknown): Node[] {
    const pending = new Set([source]);
    const parts: Node[] = [];
    for (const next of pending) {
      this.#spend();
      const part = resolve(this.#document, next);
      parts.push(part);
      for (const member of asList(part.allOf)) pending.add(member);
    }
    return parts;
  }

  #spend(): void {
    if (++this.visited > MAX_SCHEMAS_PER_TOOL) throw new Error(`its input has over ${MAX_SCHEMAS_PER_TOOL} schemas`);
  }

  #convert(source: unknown, place: Place): Node {
    this.#spend();
    if (place.nesting > MAX_DEPTH) throw new Error(`its input is nested over ${MAX_DEPTH} deep`);
    if (!isRecord(source)) return source === false ? { not: {} } : {};
    const schema = typeof source.$ref === "string" ? this.#refer(source.$ref, source, place) : this.#own(source, place);
    return source.nullable === true ? orNull(schema) : schema;
  }

  #refer(reference: string, source: Node, place: Place): Node {
    const target = this.#definitions.get(reference) ?? {
      source: lookUp(this.#document, reference),
      depth: place.depth + 1,
      schema: {},
      uses: new Set(),
      sameValue: [],
    };
    this.#definitions.set(reference, target);
    const { description, ...beside } = this.#own(source, place);
    // In 3.0, the keywords beside a reference mean nothing.
    const narrows = Object.keys(beside).length > 0 && String(this.#document.openapi).startsWith("3.1");
    const use: Node = { $ref: reference, ...(description !== undefined && { description }) };
    target.uses.add(use);
    place.owner?.sameValue.push({ use, target });
    return narrows ? { ...beside, allOf: [use, ...asList(beside.allOf)] } : use;
  }

  #own(source: Node, place: Place): Node {
    const schema = plainKeywords(source);
    const readOnly = this.#readOnlyNames(source, place.readOnly);
    const below = { depth: place.depth + 1, nesting: place.nesting + 1 };
    const child = (value: unknown) => (value === false ? value : this.#convert(value, below));
    const sameValue = (value: unknown) => this.#convert(value, { ...below, owner: place.owner, readOnly });
    const children = (map: unknown, keep: (key: string) => boolean) =>
      Object.fromEntries(
        Object.entries(asNode(map)).flatMap(([key, value]) => (keep(key) ? [[key, child(value)]] : [])),
      );

    if (source.properties) schema.properties = children(source.properties, (name) => !readOnly.has(name));
    if (source.patternProperties) schema.patternProperties = children(source.patternProperties, isPattern);
    const required = [...new Set(asList(source.required).map(String))].filter((name) => !readOnly.has(name));
    if (required.length > 0) schema.required = required;
    for (const keyword of CHILD_KEYWORDS) {
      if (isRecord(source[keyword]) || source[keyword] === false) schema[keyword] = child(source[keyword]);
    }
    const tuple = asList(source.prefixItems ?? source.items);
    if (tuple.length > 0) schema.prefixItems = tuple.map(child);
    for (const keyword of SAME_VALUE_KEYWORDS) if (keyword in source) schema[keyword] = sameValue(source[keyword]);
    for (const keyword of ["allOf", "anyOf", "oneOf"]) {
      // A discriminator picks among choices that often overlap, where a plain `oneOf` would refuse every value.
      const name = keyword === "oneOf" && source.discriminator && !source.anyOf ? "anyOf" : keyword;
      if (asList(source[keyword]).length > 0) schema[name] = asList(source[keyword]).map(sameValue);
    }
    return schema;
  }

  /** A `readOnly` property belongs to responses, even where another part of the object requires it. */
  #readOnlyNames(source: Node, inherited: Set<string> | undefined): Set<string> {
    const names = new Set(inherited);
    for (const part of source.allOf ? this.partsOf(source) : [source]) {
      for (const [name, property] of Object.entries(asNode(part.properties))) {
        if (resolve(this.#document, property).readOnly === true) names.add(name);
      }
    }
    return names;
  }
}

/** A parent that lists its children, each of which extends the parent, would make a validator recurse for ever. */
function cutLoops(definitions: Iterable<Definition>): void {
  const states = new Map<Definition, "open" | "done">();
  function visit(definition: Definition): void {
    if (states.has(definition)) return;
    states.set(definition, "open");
    for (const { use, target } of definition.sameValue) {
      if (states.get(target) !== "open") visit(target);
      else if (target.uses.delete(use)) delete use.$ref;
    }
    states.set(definition, "done");
  }
  for (const definition of definitions) visit(definition);
}
