/** Every error that the API can give, with its status and meaning. */
export const ERRORS = {
  invalid: [400, "The request is malformed, or breaks a rule. `details` gives each field and its problem."],
  unauthorized: [401, "The API key is missing, unknown or expired."],
  budget_exceeded: [402, "The agent's budget admits no further turn."],
  forbidden: [403, "The key lacks the scope, or only the admin socket may do this."],
  not_found: [404, "There is no such thing in this workspace, or under this agent."],
  conflict: [409, "The name is taken, or the thing is not in a state that allows this."],
  in_use: [409, "Other records use this one. `details` names them."],
  limit_reached: [409, "The workspace or the agent holds as many of these as it may."],
  agent_suspended: [409, "The agent is suspended."],
  wait_closed: [409, "The wait has already been answered, has expired or was cancelled."],
  version_mismatch: [412, "`If-Match` names a version that is not the current one."],
  too_large: [413, "The body is too large, or holds too many values."],
  queue_full: [429, "Too many turns are queued on the thread, the agent or the daemon."],
  internal: [500, "A fault in Writ. The daemon's log has the details."],
  unavailable: [503, "The daemon is stopping, or cannot write to its store."],
} as const;

export type ErrorCode = keyof typeof ERRORS;

export interface FieldProblem {
  path: string;
  message: string;
}

/** A failure that the caller can act on. Its message names the input and the remedy. */
export class WritError extends Error {
  readonly code: ErrorCode;
  readonly details: unknown;

  constructor(code: ErrorCode, message: string, details?: unknown) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

export function invalid(path: string, message: string): WritError {
  return invalidFields([{ path, message }]);
}

export function invalidFields(problems: FieldProblem[]): WritError {
  const lines = problems.slice(0, 5).map(({ path, message }) => (path ? `${path}: ${message}` : message));
  return new WritError("invalid", lines.join("; "), problems.slice(0, 100));
}

export function notFound(thing: string, name: string): WritError {
  return new WritError("not_found", `There is no ${thing} ${JSON.stringify(name.slice(0, 200))}.`);
}

export const MAX_USERS_NAMED = 20;

export function inUse(thing: string, name: string, users: { kind: string; name: string }[]): WritError {
  const names = users.map((user) => `${user.kind} ${user.name}`).join(", ");
  return new WritError("in_use", `The ${thing} ${name} is used by ${names}. Change or delete those first.`, users);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a `catch` where something that has gone meanwhile is simply left out. */
export function unlessMissing(error: unknown): undefined {
  if (!(error instanceof WritError && error.code === "not_found")) throw error;
}
