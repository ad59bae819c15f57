import "./selectors.ts";
import "./paths.ts";
import "./files.ts";
import "./streams.ts";
import "./backups.ts";
