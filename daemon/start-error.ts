/** A reason why the daemon cannot start that the operator can mend. It is shown as one line, with no stack. */
export class StartError extends Error {}
