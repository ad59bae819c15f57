import type { Register } from "../cli.ts";

export const registerVerify: Register = () => {};
