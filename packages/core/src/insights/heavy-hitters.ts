const CAPACITY: number = 1000;

/**
 * Adds up amounts by key in bounded memory, after Misra and Gries. A sum is never too high, and is too low by at most
 * a thousandth of all that was added, so no crowd of other keys can hide a heavy one.
 */
export class HeavyHitters {
  readonly #sums: Map<string, number> = new Map();

  get size(): number {
    return this.#sums.size;
  }

  add(key: string, amount: number): void {
    if (this.#sums.set(key, (this.#sums.get(key) ?? 0) + amount).size < 2 * CAPACITY) return;
    const median = Float64Array.from(this.#sums.values()).sort()[CAPACITY] as number;
    for (const [other, sum] of this.#sums) {
      if (sum > median) this.#sums.set(other, sum - median);
      else this.#sums.delete(other);
    }
  }

  /** Removes the heaviest, and gives them. */
  take(most: number): [key: string, sum: number][] {
    const heaviest = [...this.#sums].sort(([, a], [, b]) => b - a).slice(0, most);
    for (const [key] of heaviest) this.#sums.delete(key);
    return heaviest;
  }
}
