/**
 * SCAN may give a key twice, and gives the shards of a counter far apart. So the keys are dealt onto piles, where those
 * of one value meet, and a few piles are in memory at a time. The rest wait in a temporary file.
 */
import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fnv1a } from '@tallygate/core';

const PILES: number = 1024;
const KEYS_PER_CHUNK: number = 64;
const KEYS_PER_BATCH: number = 500;

interface Pile {
  keys: string[];
  readonly chunks: { at: number; bytes: number }[];
}

const hashOf = (text: string): number => fnv1a(text) >>> 8;

/** It has no name once it is open, so nothing is left behind however the process ends. */
function openTemporary(): number {
  const folder = mkdtempSync(join(tmpdir(), 'tallygate-'));
  const file = openSync(join(folder, 'keys'), 'w+');
  rmSync(folder, { recursive: true });
  return file;
}

export class Piles {
  readonly #piles: Pile[] = Array.from({ length: PILES }, () => ({ keys: [], chunks: [] }));
  #file: number | undefined;
  #size: number = 0;

  /** Keys with the same `owner` come back in one batch. A key of the limiter's has no line break. */
  add(owner: string, redisKey: string): void {
    const pile = this.#piles[hashOf(owner) % PILES] as Pile;
    if (pile.keys.push(redisKey) < KEYS_PER_CHUNK) return;
    const chunk = Buffer.from(pile.keys.join('\n'));
    this.#file ??= openTemporary();
    writeFileSync(this.#file, chunk);
    pile.chunks.push({ at: this.#size, bytes: chunk.length });
    pile.keys = [];
    this.#size += chunk.length;
  }

  /** Every key, once. */
  *batches(): Generator<string[]> {
    const batch = new Set<string>();
    for (const { keys, chunks } of this.#piles) {
      for (const key of [...keys, ...chunks.flatMap(({ at, bytes }) => this.#read(at, bytes))]) batch.add(key);
      if (batch.size < KEYS_PER_BATCH) continue;
      yield [...batch];
      batch.clear();
    }
    yield [...batch];
    if (this.#file !== undefined) closeSync(this.#file);
  }

  #read(at: number, bytes: number): string[] {
    const chunk = Buffer.alloc(bytes);
    readSync(this.#file as number, chunk, 0, bytes, at);
    return chunk.toString().split('\n');
  }
}
