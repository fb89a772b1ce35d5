/** A process with many jobs waiting. */
import { setTimeout as sleep } from 'node:timers/promises';
import Bottleneck from 'bottleneck';
import { Redis } from 'ioredis';
import { createLimiter } from 'tallygate';
import { serve } from '../remote.js';
import type { Scheduler } from './waiter.js';

export interface Backlog {
  readonly bytes: number;
  /** From the first call until all are waiting, and from the moment that there is room until all have run. */
  readonly addMs: number;
  readonly drainMs: number;
  readonly ran: number;
}

export interface BacklogWorker {
  /** Has jobs wait on limits that are spent, and then makes room for all. */
  backlog(jobs: number, keys: number): Promise<Backlog>;
  /** Takes the only slot of each key, for good. */
  occupy(keys: number): Promise<void>;
  /** Starts a job that waits for each of those slots. */
  crowd(keys: number): Promise<void>;
  /** The milliseconds of each call on another limit, made one after another. */
  unrelated(forMs: number): Promise<number[]>;
}

type Work = () => Promise<void>;

interface Subject {
  spend(key: number, limit: number): Promise<unknown>;
  refill(key: number, limit: number): Promise<unknown>;
  onRate(key: number, limit: number, work: Work): Promise<unknown>;
  onSlot(key: number, work: Work): Promise<unknown>;
  /** Resolves once so many jobs are waiting, and have been refused. */
  waiting(jobs: number): Promise<void>;
  unrelated(): Promise<unknown>;
}

const [scheduler, url] = process.argv.slice(2) as [Scheduler, string];
const client: Redis = new Redis(url);
const AT_ONCE: number = 250;

async function until(isDone: () => boolean): Promise<void> {
  while (!isDone()) await sleep(1);
}

const SUBJECTS: Readonly<Record<Scheduler, () => Subject>> = {
  Tallygate() {
    const limiter = createLimiter({ redis: client, timeout: '30s' });
    let calls = 0;
    limiter.on('call', () => calls++);
    const rate = (key: number, limit: number) => ({ name: 'rate', key, limit, window: '36500d' });
    return {
      spend: (key, limit) => limiter.consume({ ...rate(key, limit), cost: limit }),
      refill: (key, limit) => limiter.reset(rate(key, limit)),
      onRate: (key, limit, work) => limiter.run(rate(key, limit), work),
      onSlot: (key, work) => limiter.run({ name: 'slot', key, algorithm: 'concurrency', limit: 1, hold: '1h' }, work),
      async waiting() {
        await sleep(0);
        for (let before = -1; before < calls; await limiter.flush()) before = calls;
      },
      unrelated: () => limiter.consume({ name: 'other', key: 'all', limit: Infinity, window: '1m' }),
    };
  },

  Bottleneck() {
    const connection = new Bottleneck.IORedisConnection({ client });
    const rates = new Bottleneck.Group({ id: 'rate', reservoir: 0, connection });
    const slots = new Bottleneck.Group({ id: 'slot', maxConcurrent: 1, connection });
    const other = new Bottleneck({ id: 'other', connection });
    const queued = (): number =>
      [...rates.limiters(), ...slots.limiters()].reduce((sum, { limiter }) => sum + limiter.counts().QUEUED, 0);
    return {
      spend: async () => undefined,
      refill: (key, limit) => rates.key(String(key)).incrementReservoir(limit),
      onRate: (key, _, work) => rates.key(String(key)).schedule(work),
      onSlot: (key, work) => slots.key(String(key)).schedule(work),
      waiting: (jobs) => until(() => queued() === jobs),
      unrelated: () => other.schedule(async () => undefined),
    };
  },
};

const subject: Subject = SUBJECTS[scheduler]();

async function forEachKey(keys: number, act: (key: number) => Promise<unknown>): Promise<void> {
  for (let from = 0; from < keys; from += AT_ONCE) {
    await Promise.all(Array.from({ length: Math.min(AT_ONCE, keys - from) }, (_, index) => act(from + index)));
  }
}

function heapBytes(): number {
  (gc as () => void)();
  return process.memoryUsage().heapUsed;
}

serve<BacklogWorker>({
  async backlog(jobs, keys) {
    const limit = jobs / keys;
    let ran = 0;
    await subject.unrelated();
    await forEachKey(keys, (key) => subject.spend(key, limit));
    const [before, addedAt] = [heapBytes(), performance.now()];
    // Like any real job, each has a closure of its own, which is counted.
    const all = Array.from({ length: jobs }, (_, job) =>
      subject.onRate(job % keys, limit, async () => {
        ran += Number(job < jobs);
      }),
    );
    await subject.waiting(jobs);
    const addMs = performance.now() - addedAt;
    if (ran > 0) throw new Error(`${scheduler} ran a job that had no room`);
    const [bytes, refilledAt] = [heapBytes() - before, performance.now()];
    await forEachKey(keys, (key) => subject.refill(key, limit));
    for (const job of all) await job;
    return { bytes, addMs, drainMs: performance.now() - refilledAt, ran };
  },

  occupy: (keys) =>
    forEachKey(
      keys,
      (key) =>
        new Promise<void>((started) => {
          subject.onSlot(key, () => new Promise(() => started()));
        }),
    ),

  async crowd(keys) {
    for (let key = 0; key < keys; key++) {
      subject.onSlot(key, () => Promise.reject(new Error(`${scheduler} ran a job whose slot was taken`)));
    }
    await subject.waiting(keys);
  },

  async unrelated(forMs) {
    const durations: number[] = [];
    for (const end = performance.now() + forMs; performance.now() < end; ) {
      const start = performance.now();
      await subject.unrelated();
      durations.push(performance.now() - start);
    }
    return durations;
  },
});
