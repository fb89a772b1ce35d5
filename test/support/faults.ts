import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'tallygate';
import { connectTo } from './clients';
import { FaultProxy } from './proxy';
import { RedisServer } from './redis';

/** A window on the server's own clock that does not end during a test. */
export const LONG = { window: 'month', anchor: Date.now() - 86_400_000 };

/** Repeats `check` until it stops throwing, and gives its result. */
export async function eventually(check, withinMs = 15_000) {
  const deadline = performance.now() + withinMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await sleep(10);
    }
  }
}

/**
 * Fails unless `pending` settles within `ms`. It races a timer and reads no clock, so a busy machine that holds this
 * process up delays both alike.
 */
export function within(ms, pending) {
  const late = async () => {
    await nextTurn();
    await sleep(ms, undefined, { ref: false });
    for (let turn = 0; turn < 3; turn++) await nextTurn();
    throw new Error(`no answer within ${ms} ms`);
  };
  return Promise.race([pending, late()]);
}

/** How many script calls have reached a server. */
export async function scriptCalls(server, command = 'evalsha') {
  return Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(await server.admin.info('commandstats'))?.[1] ?? 0);
}

/** Makes servers, proxies, clients and limiters for one test, and ends them after it, last first. */
export function useRig() {
  const cleanups = [];
  let made = 0;
  afterEach(async () => {
    while (cleanups.length > 0) await cleanups.pop()();
  });
  const own = async (pending) => {
    const part = await pending;
    cleanups.push(() => (part.stop ? part.stop() : part.close()));
    return part;
  };
  /** The limiter's warnings and store errors are collected in lists. */
  function limiter(redis, options = {}) {
    const created = createLimiter({ redis, prefix: `t${made++}`, timeout: '10s', ...options });
    const [warnings, errors] = [[], []];
    created.on('warning', (warning) => warnings.push(warning)).on('storeError', (error) => errors.push(error));
    cleanups.push(() => created.close());
    return Object.assign(created, { warnings, errors });
  }
  /** Waits until Redis has answered for each key, which under a short timeout may take more than one try. */
  async function warm(created, keys = ['any']) {
    for (const key of keys) await eventually(() => created.reset({ name: 'warm-up', limit: 1, window: '1s', key }));
    created.warnings.length = 0;
    created.errors.length = 0;
    return created;
  }
  return {
    own,
    limiter,
    warm,
    ready: (redis, options = {}) => warm(limiter(redis, options)),
    server: (args = []) => own(RedisServer.start(args)),
    proxy: (server) => own(FaultProxy.start(server.port)),
    client: async (name, { port }, options = {}) => (await own(connectTo(name, port, options))).client,
  };
}

/** What a limit has used, once the store answers. It queues behind whatever the limiter has sent before. */
export function usedOf(limiter, limit) {
  return eventually(async () => {
    const { degraded, limits } = await limiter.peek(limit);
    expect(degraded).toBe(false);
    return limits[0].used;
  });
}
