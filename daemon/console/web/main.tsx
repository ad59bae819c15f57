import { render } from "preact";
import { App } from "./app.tsx";
import { applyTheme, storedTheme } from "./theme.ts";
import { Clock } from "./ui/text.tsx";

applyTheme(storedTheme());
render(
  <Clock>
    <App />
  </Clock>,
  document.body,
);
