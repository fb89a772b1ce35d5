import { fnv1a } from '../base/hash.js';

/** 256 KiB, which stays in a processor's cache. With 100,000 keys, about one stranger in a hundred passes. */
const WORDS: number = 1 << 16;

/** FNV-1a, with the high bits mixed down. */
function hashOf(key: string): number {
  let hash = fnv1a(key);
  hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d);
  return hash ^ (hash >>> 13);
}

const bitsOf = (hash: number): number => (1 << (hash >>> 16)) | (1 << (hash >>> 21)) | (1 << (hash >>> 26));

/** A Bloom filter. To miss in a large Map takes several reads of cold memory, which would slow every decision by a fifth. */
export class KeyFilter {
  readonly #words: Int32Array = new Int32Array(WORDS);

  constructor(keys: Iterable<string>) {
    for (const key of keys) this.add(key);
  }

  add(key: string): void {
    const hash = hashOf(key);
    const at = hash & (WORDS - 1);
    this.#words[at] = (this.#words[at] as number) | bitsOf(hash);
  }

  mayHave(key: string): boolean {
    const hash = hashOf(key);
    const bits = bitsOf(hash);
    return ((this.#words[hash & (WORDS - 1)] as number) & bits) === bits;
  }
}
