import { setTimeout as sleep } from 'node:timers/promises';

const ENGINE = Symbol.for('tallygate.engine');
let shared = 0;

/** Limiters that share a store and a clock and nothing else, as processes do. */
export function processesOf(make, count, options = {}) {
  const prefix = `shared${shared++}`;
  const { clock, limiter } = make({ prefix, ...options });
  const others = Array.from({ length: count - 1 }, () => make({ prefix, clock, ...options }).limiter);
  return { clock, limiters: [limiter, ...others] };
}

/** Counts the script calls of a limiter from now on. The check for overrides goes by real time, so only if asked. */
export function countCalls(limiter, { withChecks = false } = {}) {
  const calls = { count: 0 };
  limiter.on('call', ({ size }) => (size > 0 || withChecks) && calls.count++);
  return calls;
}

/** Counts the decisions that a limiter asks its store for from now on. */
export function countAttempts(limiter) {
  const { stores } = limiter[ENGINE];
  const apply = stores.apply.bind(stores);
  const attempts = { count: 0 };
  stores.apply = (job, ...rest) => {
    if (job.verb === 'charge' || job.verb === 'peek') attempts.count++;
    return apply(job, ...rest);
  };
  return attempts;
}

/** Says that the rules of these keys, or of all, may have changed. */
export const forget = (limiter, keys = undefined) => limiter[ENGINE].stores.forget(keys);

/** Whether `promise` is still open after a while. A slow machine can only make that truer. */
export const isOpen = (promise, ms = 30) => Promise.race([promise.then(() => false), sleep(ms, true)]);
