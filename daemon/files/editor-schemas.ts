/** JSON Schemas that give editors completion for the files that people write. */

import type { TObject } from "typebox";
import { workspaceFileSchema } from "../control/apply.ts";
import { Settings } from "../settings.ts";

/** A file may leave out whatever has a default or keeps its stored value, which a plain `required` cannot say. */
function relaxed(schema: TObject, optional: readonly string[]): TObject {
  return { ...schema, required: schema.required?.filter((field) => !optional.includes(field)) } as TObject;
}

function allOptional(schema: TObject): TObject {
  const members = Object.entries(schema.properties).map(([key, member]) => [
    key,
    "properties" in member ? allOptional(member as TObject) : member,
  ]);
  return { ...relaxed(schema, Object.keys(schema.properties)), properties: Object.fromEntries(members) };
}

const forFile = (title: string, schema: object) => ({
  $schema: "http://json-schema.org/draft-07/schema#",
  title,
  ...schema,
  patternProperties: { "^(x-|\\$schema$)": {} },
});

export const SCHEMAS = {
  config: forFile("Writ's settings", allOptional(Settings)),
  workspace: forFile(
    "A Writ workspace file",
    workspaceFileSchema((kind) => relaxed(kind.body, ("sticky" in kind && kind.sticky) || [])),
  ),
};
