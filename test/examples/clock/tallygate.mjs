// The built package, whose limiters follow this process's clock on Redis too, and wait out a loaded machine.
import { createLimiter as create } from 'tallygate';

export * from 'tallygate';
export const createLimiter = (options) => create({ ...options, clock: Date.now, timeout: '20s' });
