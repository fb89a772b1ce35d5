/** One limiter that counts in its own process. */
import { serve } from '../remote.js';
import { type Load, nextKey, type Sent, saturate } from './loads.js';
import { IN_MEMORY, type MemorySubjectName } from './subjects.js';

export interface MemoryWorker {
  /** Uses each key once, and returns the bytes that a key took, its text included. */
  fill(keys: number): Promise<number>;
  saturate(load: Load): Promise<Sent>;
  storedUsage(keys: number): Promise<number>;
}

const { one, used } = IN_MEMORY[process.argv[2] as MemorySubjectName]();

function bytesInUse(): number {
  globalThis.gc?.();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

serve<MemoryWorker>({
  async fill(keys) {
    const before = bytesInUse();
    await saturate(one, { keys, inFlight: 1, decisions: keys });
    return (bytesInUse() - before) / keys;
  },
  saturate: (load) => saturate(one, load),
  async storedUsage(keys) {
    let total = 0;
    for (let index = 0; index < keys; index++) total += (await used?.(nextKey(keys))) ?? 0;
    return total;
  },
});
