/** The shop of the Cluster chaos test: what it keeps, and how an order is placed. */

const { setTimeout: sleep } = require('node:timers/promises');

const PRICE = 3;
/** Each counter's keys, and what they start with. The small ones run out. */
const OPENING = {
  wallets: { ann: 1e6, bob: 1e6, cy: 1e6, dee: 1e6, eve: 60 },
  stock: { pen: 1e6, ink: 1e6, pad: 1e6, gem: 15 },
  hot: { hit: 1e6, rare: 25 },
  points: { p: 40, q: 40, r: 40, s: 40 },
  flash: { deal: 3000 },
};
const MARKS = [3, 15, 30, 60, 120, 240, 480];

const unlessOutage = (error) => (error.code === 'STORE_UNAVAILABLE' ? 'unanswered' : Promise.reject(error));

function shopOf(limiter, startedAt) {
  const books = { journal: true, retain: '7d' };
  const counters = {
    wallets: limiter.counter({ name: 'wallets', hold: '1h', ...books }),
    stock: limiter.counter({ name: 'stock', hold: '1h', ...books }),
    hot: limiter.counter({ name: 'hot', shards: 8 }),
    points: limiter.counter({ name: 'points', upper: 60, ...books }),
    flash: limiter.counter({ name: 'flash', shards: 8 }),
  };
  const month = { window: 'month', anchor: startedAt - 86_400_000 };
  const spending = { name: 'spending', limit: 1e7, hold: '1h', notifyAt: MARKS, ...month, ...books };
  let carts = 0;

  async function attempt({ kind, takes, idempotencyKey }) {
    if (kind === 'transfer') {
      const [[, from, amount], [, to]] = takes;
      return (await counters.points.transfer(from, to, amount, { idempotencyKey })).ok ? 'done' : 'refused';
    }
    const limits = takes.map(([name, key, cost]) =>
      name === 'spending' ? { ...spending, key, cost } : { counter: counters[name], key, cost },
    );
    const decision = await limiter[kind === 'sale' ? 'consume' : 'reserve'](limits, { idempotencyKey });
    if (!decision.allowed) return decision.degraded ? 'unanswered' : 'refused';
    if (kind === 'sale') return 'done';
    // The buyer doubles the cart in another tab, while the order ends as it was placed.
    const id = decision.reservationId;
    const costs = takes.map(([, , cost]) => cost);
    const amended = limiter.amend(id, { costs: costs.map((cost) => 2 * cost) }).catch(unlessOutage);
    await sleep((7 * carts++) % 60);
    await Promise.all([kind === 'cart' ? limiter.settle(id, costs) : limiter.cancel(id), amended]);
    return kind === 'cart' ? 'done' : 'cancelled';
  }

  /** An order takes a list of [account, key, amount], all or none. Its `kind` is sale, cart, abandoned or transfer. */
  const place = (order) => attempt(order).catch(unlessOutage);
  return { counters, spending, place };
}

module.exports = { OPENING, PRICE, shopOf };
