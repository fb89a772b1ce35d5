import { createLimiter } from 'tallygate';
import { RedisServer } from './redis';

/** A Friday, on the stroke of a minute. */
export const START = Date.parse('2026-12-25T17:05:00Z');

export function createClock(start = START) {
  const clock = () => clock.now;
  clock.now = start;
  clock.advance = (ms) => {
    clock.now += ms;
  };
  return clock;
}

/** Starts a server for the enclosing `describe`. It is at `.server` once the tests run. */
export function useRedis(args = []) {
  const holder = { server: undefined as RedisServer };
  beforeAll(async () => {
    holder.server = await RedisServer.start(args);
  });
  afterAll(() => holder.server?.stop());
  return holder;
}

/** Returns a function that makes limiters, each under a prefix of its own, and closes them after the test. */
export function useLimiters(storeOptions = () => ({})) {
  let made = 0;
  const open = [];
  afterEach(() => Promise.all(open.splice(0).map((limiter) => limiter.close())));
  return (options = {}) => {
    const limiter = createLimiter({ prefix: `t${made++}`, timeout: '10s', ...storeOptions(), ...options });
    open.push(limiter);
    return limiter;
  };
}

/** Runs `suite` on each store. It gets a function that makes a limiter with a clock of its own. */
export function describeStores(title, suite) {
  const withClock =
    (make) =>
    (options = {}) => {
      const clock = createClock();
      return { clock, limiter: make({ clock, ...options }) };
    };
  describe(`${title}, in memory`, () => suite(withClock(useLimiters())));
  describe(`${title}, on Redis`, () => {
    const redis = useRedis();
    suite(withClock(useLimiters(() => ({ redis: redis.server.url }))));
  });
}

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
export const admitted = (decisions) => decisions.filter(({ allowed }) => allowed).length;
