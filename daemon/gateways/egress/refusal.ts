import { OutboundError } from "../../../plugins/toolset.ts";

/** A failure that comes from a rule or a limit and not from the network, so that trying again cannot help. */
export class OutboundRefusal extends OutboundError {}
