import { randomBytes } from "node:crypto";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

/** One pixel. What follows its end makes each a file of its own. */
export const uniquePng = (trailer = randomBytes(8).toString("hex")) =>
  Buffer.concat([Buffer.from(PIXEL, "base64"), Buffer.from(trailer)]);
