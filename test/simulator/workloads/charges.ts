import { PLENTY } from '../ledger/accounts';
import { Addition, Order, Transfer } from '../ledger/order';
import type { Workload } from '../simulate';
import { ensure } from '../world/violation';
import { costsFor, maybeKey, place, refund, someBalance, someCost, someLongLimit, someOf } from './callers';

function shop(ledger, world) {
  return [
    ledger.counter({ name: 'wallet' }, 'ann', someBalance(world)),
    ledger.counter({ name: 'stock' }, 'sku', someBalance(world)),
    ledger.limit({ name: 'plan', ...someLongLimit(world) }, 'org'),
  ];
}

/** Limits alone, some of which may be charged slot by slot. */
export const limits: Workload = (ledger, world) => {
  const accounts = [
    ledger.limit({ name: 'user', limit: someBalance(world), window: '1h' }, 'ann'),
    ledger.limit({ name: 'address', limit: someBalance(world), window: '1h' }, 'ip'),
    ledger.limit({ name: 'plan', ...someLongLimit(world) }, 'org'),
  ];
  return () =>
    world.crowd(10, async () => {
      const order = new Order(ledger, costsFor(world, someOf(world, accounts)));
      await order.attempt(await world.anyProcess());
      if (world.random.chance(0.3)) await refund(world, order);
    });
};

/** Equal calls in one tick, which share a write. Each is answered as if it had been sent alone, in its turn. */
export const bursts: Workload = (ledger, world) => {
  const accounts = shop(ledger, world);
  return () =>
    world.crowd(4, async () => {
      const process = await world.anyProcess();
      const amounts = new Map([[world.random.pick(accounts), world.random.integer(1, 15)]]);
      const orders = Array.from({ length: world.random.integer(2, 6) }, () => new Order(ledger, amounts));
      const steps = await Promise.all(orders.map((order) => order.attempt(process)));
      const answers = steps.filter((step) => !step.isUnheard).map(({ result }) => result);
      for (const [at, { allowed, limits }] of answers.slice(1).entries()) {
        const before = answers[at];
        const isInTurn = !allowed || (before.allowed && limits[0].remaining < before.limits[0].remaining);
        ensure(isInTurn, `the burst that begins with ${orders[0].name} is answered out of order`);
      }
    });
};

export const purchases: Workload = (ledger, world) => {
  const accounts = shop(ledger, world);
  return () =>
    world.crowd(8, () => {
      const key = maybeKey(world);
      return place(world, new Order(ledger, costsFor(world, someOf(world, accounts)), key), key);
    });
};

/** A refund frees the idempotency key, so the same order can be made afresh. */
export const refunds: Workload = (ledger, world) => {
  const accounts = shop(ledger, world);
  return () =>
    world.crowd(6, async () => {
      const key = maybeKey(world);
      const order = new Order(ledger, costsFor(world, someOf(world, accounts)), key);
      await place(world, order, key);
      if ((await refund(world, order)) && key) await place(world, new Order(ledger, order.amounts, key), key);
    });
};

/** What was added and has been spent cannot be taken back, so a wallet that can run out receives nothing. */
export const transfers: Workload = (ledger, world) => {
  const wallet = { name: 'wallet', upper: world.random.chance(0.3) ? PLENTY + 50 : Infinity };
  const payees = [ledger.counter(wallet, 'ann', PLENTY), ledger.counter(wallet, 'bob', PLENTY)];
  const payers = [ledger.counter(wallet, 'cy', someBalance(world)), ...(wallet.upper < Infinity ? [] : payees)];
  return () =>
    world.crowd(8, () => {
      const from = world.random.pick(payers);
      const to = world.random.pick(payees.filter((payee) => payee !== from));
      const key = maybeKey(world);
      return place(world, new Transfer(ledger, from, to, someCost(world), key), key);
    });
};

/** Sales that one shard can serve and sales that need several. Only stock that cannot run out is added to. */
export const shards: Workload = (ledger, world) => {
  const stock = ledger.counter({ name: 'stock', shards: 4 }, 'sku', someBalance(world));
  const wallet = ledger.counter({ name: 'wallet' }, 'ann', PLENTY);
  return () =>
    world.crowd(10, async () => {
      const key = maybeKey(world);
      if (stock.opening === PLENTY && world.random.chance(0.4))
        return place(world, new Addition(ledger, stock, someCost(world), key), key);
      const order = new Order(ledger, costsFor(world, world.random.pick([[stock], [stock, wallet]])), key);
      await place(world, order, key);
      if (world.random.chance(0.2)) await refund(world, order);
    });
};
