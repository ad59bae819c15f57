/**
 * An inverted index, ranked by BM25. It keeps one number for each term of each text, and a search makes no object for
 * a text that it passes over, so that a word which every text has is still quick to look up.
 */

import { termsOf } from "./terms.ts";

/** BM25's usual k1 and b. */
const SATURATION = 1.2;
const LENGTH_WEIGHT = 0.75;

/** A posting is a text's number, with the term's count in its low bits. */
const COUNT_BITS = 4;
const MAX_COUNT = 2 ** COUNT_BITS - 1;

/** In English, with the space. */
const CHARACTERS_PER_TERM = 6;

/** Roughly what V8 takes, with room to grow. */
const [POSTING_BYTES, TERM_BYTES, TEXT_BYTES] = [12, 150, 100];

export interface Hit {
  key: string;
  score: number;
}

export class TextIndex {
  bytes = TEXT_BYTES;
  #postings = new Map<string, number[]>();
  #numbers = new Map<string, number>();
  /** By number. A text that has been removed has the length 0 until the next compaction. */
  #keys: string[] = [];
  #lengths: number[] = [];
  #liveLength = 0;
  #deadLength = 0;
  #passed = 0;

  set(key: string, text: string): void {
    this.delete(key);
    const number = this.#keys.length;
    let length = 1;
    for (const term of termsOf(text)) {
      this.#post(term, number);
      length++;
    }
    this.#enter(key, length);
    this.#liveLength += length;
  }

  /** Counts, towards how rare a term is, a text that is known to hold none that will be searched for. */
  pass(text: string): void {
    this.#passed++;
    this.#liveLength += 1 + text.length / CHARACTERS_PER_TERM;
  }

  delete(key: string): void {
    const number = this.#numbers.get(key);
    if (number === undefined) return;
    const length = this.#lengths[number] ?? 0;
    this.#numbers.delete(key);
    this.#lengths[number] = 0;
    this.#liveLength -= length;
    this.#deadLength += length;
    if (this.#deadLength > this.#liveLength) this.#compact();
  }

  /** The best first. Among equals, the one that was set first. */
  search(query: string, limit: number): Hit[] {
    const scores = new Float64Array(this.#keys.length);
    for (const term of new Set(termsOf(query))) this.#score(this.#postings.get(term) ?? [], scores);
    const hits: Hit[] = [];
    let floor = 0;
    for (let number = 0; number < scores.length; number++) {
      const score = scores[number] ?? 0;
      if (score <= floor) continue;
      hits.splice(hits.findLastIndex((hit) => hit.score >= score) + 1, 0, { key: this.#keys[number] ?? "", score });
      hits.length = Math.min(hits.length, limit);
      floor = hits[limit - 1]?.score ?? 0;
    }
    return hits;
  }

  #score(postings: number[], scores: Float64Array): void {
    const [lengths, texts] = [this.#lengths, this.#numbers.size + this.#passed];
    let holders = 0;
    for (const posting of postings) if (lengths[posting >> COUNT_BITS] !== 0) holders++;
    const rarity = Math.log(1 + (texts - holders + 0.5) / (holders + 0.5));
    const meanLength = this.#liveLength / texts;
    for (const posting of postings) {
      const number = posting >> COUNT_BITS;
      const length = lengths[number] ?? 0;
      if (length === 0) continue;
      const count = posting & MAX_COUNT;
      const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * length) / meanLength);
      scores[number] = (scores[number] ?? 0) + (rarity * count * (SATURATION + 1)) / (count + damping);
    }
  }

  #post(term: string, number: number): void {
    const postings = this.#postings.get(term);
    const last = postings?.at(-1) ?? -1;
    if (postings && last >> COUNT_BITS === number) {
      if ((last & MAX_COUNT) < MAX_COUNT) postings[postings.length - 1] = last + 1;
      return;
    }
    const posting = (number << COUNT_BITS) | 1;
    if (postings) postings.push(posting);
    // A piece of a string keeps the whole of it alive, so the term is copied.
    else this.#postings.set(Buffer.from(term).toString(), [posting]);
    this.bytes += postings ? POSTING_BYTES : TERM_BYTES;
  }

  #enter(key: string, length: number): number {
    this.#numbers.set(key, this.#keys.length);
    this.#keys.push(key);
    this.bytes += TEXT_BYTES + 2 * key.length;
    return this.#lengths.push(length) - 1;
  }

  #compact(): void {
    const [keys, lengths] = [this.#keys, this.#lengths];
    [this.#keys, this.#lengths, this.#deadLength, this.bytes] = [[], [], 0, TEXT_BYTES];
    const renumbered = lengths.map((length, number) => (length === 0 ? -1 : this.#enter(keys[number] ?? "", length)));
    for (const [term, postings] of this.#postings) {
      const kept = postings
        .map((posting) => ((renumbered[posting >> COUNT_BITS] ?? -1) << COUNT_BITS) | (posting & MAX_COUNT))
        .filter((posting) => posting > 0);
      if (kept.length === 0) this.#postings.delete(term);
      else this.#postings.set(term, kept);
      this.bytes += kept.length === 0 ? 0 : TERM_BYTES + kept.length * POSTING_BYTES;
    }
  }
}
