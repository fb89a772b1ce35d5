// A BullMQ worker whose jobs keep to a vendor's rate for each customer, over any number of processes.
import { DelayedError, type Job, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { createLimiter, TallygateError } from 'tallygate';

const { REDIS_URL = 'redis://127.0.0.1:6379', VENDOR_URL = 'http://127.0.0.1:3000/' } = process.env;
const limiter = createLimiter({ redis: REDIS_URL });
const connection = new Redis(REDIS_URL, { maxRetriesPerRequest: null });

async function handle(job: Job<{ customer: string }>, token?: string): Promise<string> {
  const vendor = { name: 'vendor', key: job.data.customer, limit: 10, window: '1s' };
  let waitMs: number;
  try {
    const response = await limiter.run(vendor, () => send(job), { maxWait: '1s' });
    if (response.ok) return await response.text();
    await response.body?.cancel();
    if (response.status !== 429) throw new Error(`the vendor answered ${response.status}`);
    waitMs = (await limiter.pause(vendor, response)) || 1000;
  } catch (error) {
    if (!(error instanceof TallygateError) || !error.decision?.retryAfterMs) throw error;
    waitMs = error.decision.retryAfterMs;
  }
  await job.moveToDelayed(Date.now() + waitMs, token);
  throw new DelayedError();
}

const worker = new Worker('vendor', handle, { connection, concurrency: 20 });

function send({ id, data }: Job<{ customer: string }>): Promise<Response> {
  return fetch(`${VENDOR_URL}?${new URLSearchParams({ job: String(id), customer: data.customer })}`);
}

process.once('SIGTERM', async () => {
  await worker.close();
  await limiter.close();
  connection.disconnect();
});
