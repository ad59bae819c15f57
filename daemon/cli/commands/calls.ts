import type { Register } from "../cli.ts";

export const registerCalls: Register = () => {};
