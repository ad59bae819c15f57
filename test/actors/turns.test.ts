/** Turns through the HTTP API. The suites share one daemon, and each can also be run alone. */

import "./turns/threads.ts";
import "./turns/stopping.ts";
import "./turns/budgets.ts";
import "./turns/waits.ts";
import "./turns/hooks.ts";
import "./turns/webhooks.ts";
import "./turns/crashes.ts";
import "./turns/erasure.ts";
import "./turns/streams.ts";
