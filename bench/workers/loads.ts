/** The ways in which decisions are sent. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Decide } from './subjects.js';

export interface Load {
  readonly keys: number;
  readonly inFlight: number;
  /** It ends after so long, or after so many decisions. */
  readonly ms?: number;
  readonly decisions?: number;
}

export interface Sent {
  readonly sent: number;
  readonly perSecond: number;
}

/** A prime, so that the walk meets every key once before any twice, and neighbours are far apart. */
const STRIDE: number = 7919;

/** Gives `keys` keys in turn. Each is made as it is used, like that of a real request. */
export function walk(keys: number): () => string {
  let index = 0;
  return () => {
    index = (index + STRIDE) % keys;
    return `user${index}`;
  };
}

/** Keeps `inFlight` decisions open: each caller sends its next as soon as it has an answer. */
export async function saturate(decide: Decide, load: Load): Promise<Sent> {
  const { keys, inFlight, ms = Infinity } = load;
  let { decisions = Infinity } = load;
  const nextKey = walk(keys);
  let sent = 0;
  const start = performance.now();
  async function caller(): Promise<void> {
    while (sent < decisions) {
      // The clock would cost as much as a decision in memory.
      if (++sent % 64 === 0 && performance.now() - start >= ms) decisions = sent;
      await decide(nextKey());
    }
  }
  await Promise.all(Array.from({ length: inFlight }, caller));
  return { sent, perSecond: (sent * 1000) / (performance.now() - start) };
}

/** Sends at an even pace. Latency runs from when a decision was due, so a stall counts against all that it delays. */
export async function pace(decide: Decide, keys: number, perSecond: number, decisions: number): Promise<number[]> {
  const nextKey = walk(keys);
  const latencies: Promise<number>[] = [];
  const start = performance.now();
  while (latencies.length < decisions) {
    const due = start + (latencies.length * 1000) / perSecond;
    if (performance.now() < due) await nextTurn();
    else latencies.push(decide(nextKey()).then(() => performance.now() - due));
  }
  return (await Promise.all(latencies)).sort((a, b) => a - b);
}
