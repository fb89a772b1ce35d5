/** The ways in which decisions are sent. */
import type { Decide } from './subject.js';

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
  /** This process's CPU time for a decision, on all of its threads. */
  readonly nodeMicroseconds: number;
}

/** A prime, so that the walk meets every key once before any twice, and neighbours are far apart. */
const STRIDE: number = 7919;

let position: number = 0;
let stem: string = 'user';

/** Subjects that share a server each have keys of their own. */
export function nameKeys(own: string): void {
  stem = own;
}

/** Each key is made as it is used, like that of a real request. A round goes on where the last one stopped. */
export function nextKey(keys: number): string {
  position = (position + STRIDE) % keys;
  return stem + position;
}

/** Keeps `inFlight` decisions open: each caller sends its next as soon as it has an answer. */
export async function saturate(decide: Decide, load: Load): Promise<Sent> {
  const { keys, inFlight, ms = Infinity } = load;
  let { decisions = Infinity } = load;
  let sent = 0;
  const cpuBefore = process.cpuUsage();
  const start = performance.now();
  async function caller(): Promise<void> {
    while (sent < decisions) {
      // The clock would cost as much as a decision in memory.
      if (++sent % 64 === 0 && performance.now() - start >= ms) decisions = sent;
      await decide(nextKey(keys));
    }
  }
  await Promise.all(Array.from({ length: inFlight }, caller));
  const perSecond = (sent * 1000) / (performance.now() - start);
  const { user, system } = process.cpuUsage(cpuBefore);
  return { sent, perSecond, nodeMicroseconds: (user + system) / sent };
}
