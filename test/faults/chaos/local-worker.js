/** One app process of the chaos test for leases and waiters. It reports each entry at once, since it may be killed. */
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { createLimiter } = require('tallygate');
const { randomFrom } = require('./random');

const { url, seed, timeout, limits } = JSON.parse(process.argv[2]);
const random = randomFrom(seed);
const limiter = createLimiter({ redis: url, timeout, cacheRefusals: 50 }).on('warning', () => undefined);

/** Entries are [account, key, amount, state]. */
const note = (...entry) => process.send(entry);

async function spend(name, key, options) {
  const cost = 1 + random(3);
  try {
    const decision = await limiter.consume({ ...limits[name], key, cost }, options);
    if (decision.allowed) note(name, key, cost, 'admitted');
    else note(name, key, cost, decision.degraded ? 'unanswered' : 'refused');
  } catch (error) {
    if (error.name !== 'TimeoutError') throw error;
    note(name, key, cost, 'aborted');
  }
}

async function work() {
  const start = process.hrtime.bigint();
  await sleep(random(20));
  process.send(['span', String(start), String(process.hrtime.bigint())]);
}

async function runJob() {
  await limiter.run({ ...limits.slots, key: 'all' }, work, { maxWait: 500 }).catch((error) => {
    if (error.code !== 'REFUSED') throw error;
  });
}

async function main() {
  await limiter.ready().catch(() => undefined);
  process.send('ready');
  const [{ startedAt, rounds, roundMs }] = await once(process, 'message');
  const repeat = async (task) => {
    for (;;) {
      const round = Math.floor((Date.now() - startedAt) / roundMs);
      if (round >= rounds) return;
      await task(round);
      await sleep(random(4));
    }
  };
  const lanes = [
    (round) => spend('scarce', round),
    (round) => spend('ample', round),
    (round) => spend('bucket', round, { maxWait: 100, signal: AbortSignal.timeout(random(40)) }),
    runJob,
  ];
  await Promise.all([...lanes, ...lanes].map(repeat));
  await limiter.close();
  process.send('done');
}

process.on('disconnect', () => process.exit());
main();
