/** One of the processes that share a vendor's rate. */
import Bottleneck from 'bottleneck';
import { Redis } from 'ioredis';
import { createLimiter } from 'tallygate';
import { serve } from '../remote.js';

export type Throttle = 'Tallygate' | 'Bottleneck, `minTime`' | 'Bottleneck, `reservoir`';

export interface FleetWorker {
  /** Starts all the jobs at once. Gives when each began, in milliseconds by a clock that all processes share. */
  run(jobs: number): Promise<number[]>;
}

type Schedule = (work: () => Promise<number>) => Promise<number>;

const [throttle, url, limitText, windowText] = process.argv.slice(2) as [Throttle, string, string, string];
const [limit, windowMs] = [Number(limitText), Number(windowText)];
const client: Redis = new Redis(url);

async function bottleneck(options: Bottleneck.ConstructorOptions): Promise<Schedule> {
  const limiter = new Bottleneck({ id: 'a', connection: new Bottleneck.IORedisConnection({ client }), ...options });
  await limiter.ready();
  return (work) => limiter.schedule(work);
}

const THROTTLES: Readonly<Record<Throttle, () => Promise<Schedule>>> = {
  async Tallygate() {
    const limiter = createLimiter({ redis: client });
    await limiter.ready();
    return (work) => limiter.run({ name: 'a', key: 'all', limit, window: windowMs }, work);
  },
  'Bottleneck, `minTime`': () => bottleneck({ minTime: windowMs / limit }),
  'Bottleneck, `reservoir`': () =>
    bottleneck({
      reservoir: limit,
      reservoirRefreshAmount: limit,
      reservoirRefreshInterval: windowMs,
      heartbeatInterval: 10,
    }),
};

const schedule: Schedule = await THROTTLES[throttle]();
serve<FleetWorker>({
  run: (jobs) =>
    Promise.all(Array.from({ length: jobs }, () => schedule(async () => Number(process.hrtime.bigint()) / 1e6))),
});
