import { askHost, show, stringify } from "./host.ts";

function logger(level: "info" | "warn" | "error") {
  return (...values: unknown[]): void => {
    askHost("log", stringify({ level, message: show(values.map(show).join(" ")) }));
  };
}

const log = logger("info");
const error = logger("error");

export const console = {
  log,
  info: log,
  debug: log,
  dir: log,
  table: log,
  trace: log,
  warn: logger("warn"),
  error,
  assert(condition: unknown, ...values: unknown[]): void {
    if (!condition) error("Assertion failed:", ...values);
  },
};
