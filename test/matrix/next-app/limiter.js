import { createLimiter } from 'tallygate';

export const limiter = createLimiter({ redis: process.env.REDIS_URL, clock: () => 0, timeout: '20s' });
