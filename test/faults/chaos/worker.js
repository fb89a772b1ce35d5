/** One app process of the chaos test. It spends until the last round is over, then sends its ledger. */
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { createLimiter } = require('tallygate');
const { connectTo } = require('../../support/clients');
const { accountsOf, ROUND_MS, ROUNDS, randomFrom } = require('./plan');

const { clientName, port, seed, timeout } = JSON.parse(process.argv[2]);
const random = randomFrom(seed);

/** Entries are [account, round, amount, 'acknowledged' or 'unanswered', order]. What is given back is negative. */
const ledger = [];

function scenariosFor(limiter, accounts, round) {
  const limitsOf = (names, cost) => names.map((name) => ({ ...accounts[name], key: round, cost }));
  const note = (names, amount, state, order) =>
    ledger.push(...names.map((name) => [name, round, amount, state, order]));

  async function decide(verb, names, cost, order) {
    const decision = await limiter[verb](limitsOf(names, cost), { idempotencyKey: order });
    if (decision.degraded) note(names, cost, 'unanswered', order);
    else if (decision.allowed && !decision.replayed) note(names, cost, 'acknowledged', order);
    return decision;
  }

  async function giveBack(names, amount, pending) {
    try {
      const result = await pending;
      if (result?.status === 'closed') throw new Error('an open reservation was reported as closed');
      note(names, -amount, 'acknowledged');
    } catch (error) {
      if (error.code !== 'STORE_UNAVAILABLE') throw error;
      note(names, -amount, 'unanswered');
    }
  }

  const spend = (names) => async () => {
    const cost = 1 + random(3);
    const decision = await decide('consume', names, cost);
    if (decision.allowed && random(3) === 0) await giveBack(names, cost, decision.refund());
  };

  async function reserve() {
    const [estimate, actual] = [5, random(5)];
    const { reservationId } = await decide('reserve', ['budget'], estimate);
    if (!reservationId || random(4) === 0) return;
    const closing = actual === 0 ? limiter.cancel(reservationId) : limiter.settle(reservationId, actual);
    await giveBack(['budget'], estimate - actual, closing);
  }

  return [
    spend(['ample']),
    spend(['scarce', 'ample']),
    spend(['ample', 'billed']),
    spend(['login']),
    spend(['sliding', 'bucket', 'slots']),
    spend(['ample', 'stock']),
    spend(['ample', 'sharded']),
    reserve,
    // Every process draws from the same few orders.
    () => decide('consume', ['orders'], 1, `order${random(8)}`),
  ];
}

async function main() {
  const { client } = await connectTo(clientName, port);
  const limiter = createLimiter({ redis: client, timeout }).on('warning', () => undefined);
  process.send('ready');
  const [startedAt] = await once(process, 'message');
  const accounts = accountsOf(limiter, startedAt);
  const roundNow = () => Math.floor((Date.now() - startedAt) / ROUND_MS);

  async function caller() {
    for (let round = roundNow(); round < ROUNDS; round = roundNow()) {
      const scenarios = scenariosFor(limiter, accounts, round);
      await scenarios[random(scenarios.length)]();
      await sleep(random(10));
    }
  }
  await Promise.all(Array.from({ length: 8 }, caller));
  process.send(ledger);
}

process.on('disconnect', () => process.exit());
main();
