import { Engine, type Limiter, type LimiterOptions, limiterOn, parseOptions } from '@tallygate/core';
import { openMemory } from '@tallygate/memory';
import { openRedis } from '@tallygate/redis';
import { finishBeforeExit } from './before-exit.js';

/**
 * Makes a limiter: on Redis if `redis` is given, otherwise in this process's memory.
 * @example
 * const limiter = createLimiter({ redis: 'redis://localhost:6379' });
 */
export function createLimiter(options: LimiterOptions = {}): Limiter {
  const settings = parseOptions(options);
  const main = 'redis' in options ? openRedis(options.redis) : openMemory;
  const engine = new Engine(settings, { main, standIn: openMemory });
  if (typeof options.redis === 'string') finishBeforeExit(engine);
  return limiterOn(engine);
}
