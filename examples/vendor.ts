// Calls a vendor that allows 200 requests in any second and eight at once, from any number of processes.
import { createLimiter, type Limit } from 'tallygate';

const { REDIS_URL, VENDOR_URL, JOBS = '100' } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

const PER_SECOND = 200;
const AT_ONCE = 8;

const vendor: Limit[] = [
  // Eight calls that began earlier may still be on their way, and reach the vendor in the same second.
  { name: 'vendor-rate', key: 'acme', limit: PER_SECOND - AT_ONCE, window: '1s' },
  { name: 'vendor-calls', key: 'acme', algorithm: 'concurrency', limit: AT_ONCE, hold: '10s' },
];

async function attempt(job: number): Promise<{ status: number; body: string }> {
  const response = await send(job);
  const pausedMs = await limiter.pause(vendor, response);
  if (response.status === 429 && pausedMs === 0) await limiter.pause(vendor, '1s');
  return { status: response.status, body: await response.text() };
}

async function callVendor(job: number): Promise<string> {
  for (let tries = 1; ; tries++) {
    // A job that was turned away goes ahead of those that have not been tried.
    const { status, body } = await limiter.run(vendor, () => attempt(job), { priority: tries });
    if (status === 200) return body;
    if (status !== 429 || tries === 10) throw new Error(`the vendor answered ${status}`);
  }
}

/** Without a VENDOR_URL, it only pretends. */
async function send(job: number): Promise<Response> {
  return VENDOR_URL ? fetch(`${VENDOR_URL}?job=${job}`) : new Response(`job ${job}`);
}

const answers = await Promise.all(Array.from({ length: Number(JOBS) }, (_, job) => callVendor(job)));
console.log(`The vendor answered ${answers.length} calls.`);
await limiter.close();
