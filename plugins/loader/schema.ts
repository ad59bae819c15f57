import { Ajv, type Options } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { messageOf } from "../acceptable.ts";

const OPTIONS: Options = { strict: false, validateFormats: false, logger: false, code: { optimize: false } };

/** These compile their meta-schemas once, and keep nothing of the schemas that they check. */
const META_CHECKERS = { draft7: new Ajv(OPTIONS), draft2020: new Ajv2020(OPTIONS) };

/** Finds what makes a tool's `input` unusable as a JSON Schema. */
export function findSchemaFault(schema: Record<string, unknown>): { path: string[]; complaint: string } | undefined {
  if (schema.type !== "object" || "_def" in schema || "def" in schema) {
    return { path: [], complaint: 'must be a JSON Schema with type: "object". From zod, use z.toJSONSchema(schema).' };
  }
  const { $schema: dialect, ...body } = schema;
  const isDraft7 = typeof dialect === "string" && dialect.includes("draft-07");
  if (!isDraft7 && dialect !== undefined && !(typeof dialect === "string" && dialect.includes("2020-12"))) {
    return { path: ["$schema"], complaint: "must name draft-07 or 2020-12, or be left out." };
  }
  const checker = isDraft7 ? META_CHECKERS.draft7 : META_CHECKERS.draft2020;
  try {
    const [error] = checker.validateSchema(body) === true ? [] : (checker.errors ?? []);
    if (error) {
      const choices = error.params.allowedValues ? `: ${error.params.allowedValues.join(", ")}` : "";
      return { path: error.instancePath.split("/").slice(1), complaint: `${error.message}${choices}.` };
    }
    // A misspelt keyword would check nothing, without a word. Compiling also finds bad patterns and references.
    const Compiler = isDraft7 ? Ajv : Ajv2020;
    const compiler = new Compiler({ ...OPTIONS, meta: false, validateSchema: false, strictSchema: "log", logger });
    compiler.compile(body);
    return undefined;
  } catch (error) {
    return {
      path: [],
      complaint: `is not a usable JSON Schema: ${messageOf(error)}.`,
    };
  }
}

const logger = {
  log() {},
  error() {},
  warn(warning: unknown) {
    const keyword = /unknown keyword: "(.*)"/.exec(String(warning))?.[1];
    if (keyword === undefined || /^(x-|example$|\$anchor$)/.test(keyword)) return;
    throw new Error(`"${keyword}" is not a keyword. Correct it, or start it with "x-" if it is a note of your own`);
  },
};
