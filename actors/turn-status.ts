/** Apart from the schemas in records.ts, so that the command can ask this without loading them. */

import type { Turn } from "./records.ts";

export const hasEnded = ({ status }: Turn) => status === "completed" || status === "failed" || status === "cancelled";
