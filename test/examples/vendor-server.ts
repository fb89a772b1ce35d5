import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

/**
 * A vendor on loopback, which enforces its own limit on each customer and notes every call. `retryAfterFor` gives the
 * seconds of a 429 for a call that is within the limit, or nothing to serve it.
 */
export async function startVendor({ perSecond, retryAfterFor }) {
  const vendor = { calls: [], pauses: [], overLimit: 0, mostOpen: 0, url: '', stop: () => server.close() };
  let open = 0;
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, vendor.url);
    const job = `${pathname}${searchParams.get('job')}`;
    const call = { at: performance.now(), job, customer: searchParams.get('customer'), status: 200 };
    const own = vendor.calls.slice(-10 * perSecond).filter(({ customer }) => customer === call.customer);
    const isOver = call.at - (own.at(-perSecond)?.at ?? -Infinity) < 1000;
    const seconds = isOver ? 1 : retryAfterFor(vendor.calls.length, call);
    vendor.calls.push(call);
    vendor.overLimit += Number(isOver);
    vendor.mostOpen = Math.max(vendor.mostOpen, ++open);
    await sleep(vendor.calls.length % 20);
    open--;
    if (seconds) {
      call.status = 429;
      vendor.pauses.push({
        customer: call.customer,
        from: performance.now(),
        until: performance.now() + 1000 * seconds,
      });
    }
    response.writeHead(call.status, seconds ? { 'Retry-After': seconds } : {}).end('ok');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  vendor.url = `http://127.0.0.1:${server.address().port}/`;
  return vendor;
}

/** The jobs that it served, once for each time. */
export const servedBy = ({ calls }) => calls.filter(({ status }) => status === 200).map(({ job }) => job);

/** The calls that came in a pause, more than `spreadMs` after it began. */
export function callsInPauses({ calls, pauses }, spreadMs) {
  return calls.filter(({ at, customer }) =>
    pauses.some((pause) => pause.customer === customer && at > pause.from + spreadMs && at < pause.until),
  );
}

/** Runs examples/vendor.ts in so many processes, each of which names its jobs under a path of its own. */
export function runWorkers(count, jobs, redisUrl, vendor, timeout) {
  const program = resolve(__dirname, '../../examples/dist/vendor.js');
  const run = (_, worker) => {
    const env = { REDIS_URL: redisUrl, VENDOR_URL: `${vendor.url}${worker}/`, JOBS: String(jobs) };
    return promisify(execFile)(process.execPath, [program], { env, timeout });
  };
  return Promise.all(Array.from({ length: count }, run));
}
