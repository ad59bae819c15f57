/** Something wrong in a file that a person wrote. Each line of the message gives a place and its cause. */
export class FileError extends Error {}
