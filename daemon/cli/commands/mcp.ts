import type { Register } from "../cli.ts";

export const registerMcp: Register = () => {};
