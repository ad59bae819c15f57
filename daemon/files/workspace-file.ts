import { isRecord } from "../../policy/json-value.ts";
import type { WorkspaceFile } from "../control/apply.ts";
import { located, type Source } from "./source.ts";
import { type Environment, withVariables } from "./variables.ts";

/** Hands a workspace file, with its variables filled in, to `use`. A refusal comes back with the file's lines. */
export async function usingWorkspaceFile<Result>(
  source: Source,
  env: Environment,
  use: (file: WorkspaceFile) => Promise<Result>,
  options?: { keepUnset?: boolean },
): Promise<Result> {
  if (!isRecord(source.value)) {
    throw source.refuse([{ path: "", message: "a workspace file has lists under names such as roles: and agents:" }]);
  }
  try {
    return await use(withVariables(source, env, options) as WorkspaceFile);
  } catch (error) {
    throw located(source, error);
  }
}
