import { Engine, type Limiter, limiterOn, parseOptions } from '@tallygate/core';
import { openMemory } from '@tallygate/memory';
import { openAsGuest } from '@tallygate/redis';
import type { Database } from './database.js';

/** It declares nothing, and follows the `partitions` on record. */
export async function guestLimiter(database: Database): Promise<Limiter> {
  const { prefix, timeoutMs } = database.target;
  const partitions = await database.partitions();
  const settings = parseOptions({ prefix, partitions, timeout: timeoutMs });
  const engine = new Engine(settings, { main: openAsGuest(database.client), standIn: openMemory });
  return limiterOn(engine).on('warning', () => undefined);
}

/** A decision reports a fault by an event, which `use` gets as an error instead. */
export async function withLimiter<Result>(
  database: Database,
  use: (limiter: Limiter) => Promise<Result>,
): Promise<Result> {
  const limiter = await guestLimiter(database);
  const fault = new Promise<never>((_, reject) => limiter.on('storeError', reject));
  try {
    return await Promise.race([fault, use(limiter)]);
  } finally {
    await limiter.close();
  }
}
