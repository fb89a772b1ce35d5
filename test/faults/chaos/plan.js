/** What the chaos test and its workers agree on. */

/** Keys change every so often. A call that goes unanswered then blurs one round's counts, and the others stay exact. */
const ROUND_MS = 100;
const ROUNDS = 60;
const STOCK = 12;

/** mulberry32: a function that gives whole numbers below its argument. */
function randomFrom(seed) {
  let state = seed;
  return (below) => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) % below;
  };
}

/** Every account, without its key. No window ends, no token comes back and no hold lapses during the test. */
function accountsOf(limiter, startedAt) {
  const month = { window: 'month', anchor: startedAt - 86_400_000 };
  const stock = (name, shards) => ({ counter: limiter.counter({ name, upper: STOCK, shards }) });
  return {
    scarce: { name: 'scarce', limit: 15, ...month },
    ample: { name: 'ample', limit: 1e6, ...month },
    login: { name: 'login', limit: 10, blockFor: '1h', ...month },
    sliding: { name: 'sliding', limit: 30, window: '30000d', algorithm: 'sliding' },
    bucket: { name: 'bucket', limit: 1, burst: 30, window: '1d', algorithm: 'token-bucket' },
    slots: { name: 'slots', limit: 20, algorithm: 'concurrency', hold: '1h' },
    budget: { name: 'budget', limit: 60, hold: '1h', ...month },
    orders: { name: 'orders', limit: 1e6, ...month },
    billed: { name: 'billed', limit: 40, retain: '1d', journal: true, ...month },
    stock: stock('stock', 1),
    sharded: stock('sharded', 4),
  };
}

module.exports = { ROUND_MS, ROUNDS, STOCK, accountsOf, randomFrom };
