import { isRecord } from "../../policy/json-value.ts";
import type { WorkspaceFile } from "../control/apply.ts";
import { messageOf } from "../errors.ts";
import { resolvePath } from "./path.ts";
import { located, type Source } from "./source.ts";
import { readText } from "./text.ts";
import { type Environment, withVariables } from "./variables.ts";

const DOCUMENT_PATH = /^(?!https?:)[^\n{]+\.(?:json|ya?ml)$/i;

/** A toolset's `spec` may name a file beside this one. The daemon is sent its text, and never opens a path itself. */
async function inlineDocuments(source: Source, { toolsets }: WorkspaceFile): Promise<void> {
  for (const [index, toolset] of (Array.isArray(toolsets) ? toolsets : []).entries()) {
    if (typeof toolset?.spec !== "string" || !DOCUMENT_PATH.test(toolset.spec)) continue;
    toolset.spec = await readText(resolvePath(source.folder, toolset.spec), toolset.spec).catch((error: unknown) => {
      throw source.refuse([{ path: `toolsets[${index}].spec`, message: messageOf(error) }]);
    });
  }
}

/** Hands a workspace file, with its variables filled in, to `use`. A refusal comes back with the file's lines. */
export async function usingWorkspaceFile<Result>(
  source: Source,
  env: Environment,
  use: (file: WorkspaceFile) => Promise<Result>,
  options?: { keepUnset?: boolean },
): Promise<Result> {
  if (!isRecord(source.value) || Object.keys(source.value).length === 0) {
    throw source.refuse([
      { path: "", message: "this is empty, or not a workspace file, which has lists under roles:, agents: and so on" },
    ]);
  }
  const file = withVariables(source, env, options) as WorkspaceFile;
  await inlineDocuments(source, file);
  try {
    return await use(file);
  } catch (error) {
    throw located(source, error);
  }
}
