// The built package, whose limiters follow this process's clock on Redis too, and wait out a loaded machine.
import { createLimiter as create } from 'tallygate';
import { limiters } from './limiters.mjs';

export * from 'tallygate';

export function createLimiter(options) {
  const limiter = create({ ...options, clock: Date.now, timeout: '20s' });
  limiters.push(limiter);
  return limiter;
}
