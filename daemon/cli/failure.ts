/** A failure that the user can mend. It is shown as its message alone, and the command exits with 1. */
export class Failure extends Error {}
