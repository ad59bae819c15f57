import type { Register } from "../cli.ts";

export const registerPolicy: Register = () => {};
