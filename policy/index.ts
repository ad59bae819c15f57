export { type Access, compileAccess, type Decision, type Grant, type Reach, type Role } from "./access.ts";
export { type Catalog, checkRole } from "./check-role.ts";
export type { AgentContext } from "./conditions.ts";
export type { FailedCondition } from "./explain-failure.ts";
export type { Problem } from "./problem.ts";
export type { Condition, RoleEntry, RoleRules } from "./schemas.ts";
