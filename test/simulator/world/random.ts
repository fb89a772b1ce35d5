import { createHash } from 'node:crypto';

/** Chance that follows from a seed. */
export class Random {
  readonly #seed: string;
  #blocks = 0;
  #unused = Buffer.alloc(0);

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** A source of its own, whose draws leave this one's as they were. */
  fork(name: string) {
    return new Random(`${this.#seed}/${name}`);
  }

  bytes(count: number) {
    while (this.#unused.length < count) {
      const block = createHash('sha512')
        .update(`${this.#seed}:${this.#blocks++}`)
        .digest();
      this.#unused = Buffer.concat([this.#unused, block]);
    }
    const drawn = this.#unused.subarray(0, count);
    this.#unused = this.#unused.subarray(count);
    return drawn;
  }

  fraction() {
    return this.bytes(6).readUIntBE(0, 6) / 2 ** 48;
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  between(least: number, most: number) {
    return least + this.fraction() * (most - least);
  }

  /** Both ends are included. */
  integer(least: number, most: number) {
    return Math.floor(this.between(least, most + 1));
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.integer(0, items.length - 1)];
  }

  shuffle<Item>(items: Iterable<Item>) {
    const left = [...items];
    return [...left].map(() => left.splice(this.integer(0, left.length - 1), 1)[0]);
  }
}
