/** Joins text, holding back breaks and markers until there is something to follow them. */
export class TextWriter {
  readonly #pieces: string[] = [];
  #breaks = 0;
  #space = false;
  /** Written before the next text, on its line. */
  marker = "";
  /** Grows with each text written, so that an element can tell whether it was empty. */
  get length(): number {
    return this.#pieces.length;
  }

  breakLine(count: number): void {
    this.#breaks = Math.max(this.#breaks, count);
  }

  space(): void {
    this.#space = true;
  }

  write(text: string): void {
    const gap = this.length === 0 ? "" : "\n".repeat(this.#breaks) || (this.#space ? " " : "");
    this.#pieces.push(gap + this.marker + text);
    this.#breaks = 0;
    this.#space = false;
    this.marker = "";
  }

  /** Adds to the last text, before any break that is waiting. */
  append(text: string): void {
    this.#pieces.push(text);
  }

  /** Surrounds an element's text, if it turns out to have any. Returns what to do at its end. */
  wrap(before: string, after: string): () => void {
    const { length, marker } = this;
    this.marker += before;
    return () => {
      if (this.length > length) this.append(after);
      else this.marker = marker;
    };
  }

  text(): string {
    return this.#pieces.join("");
  }
}
