/** Each kind of decision across slots, by itself. The first process to start makes it, and meets the fault. */
import { type Account, PLENTY } from './ledger/accounts';
import { Checkout } from './ledger/checkout';
import { Addition, Order, Recount, Reset, Transfer } from './ledger/order';
import { Reservation } from './ledger/reservation';
import { Job } from './ledger/work';
import type { Scenario } from './simulate';
import { LONG_HOLD_MS } from './workloads/holds';
import { MINUTE, SECOND } from './world/clock';

const SHORT_HOLD_MS = 20 * SECOND;

const amountsOf = (accounts: Account[], ...costs: number[]) => new Map(accounts.map((each, at) => [each, costs[at]]));

/** `items` are in stock. */
function shop(ledger, held = {}, items = PLENTY) {
  return [
    ledger.counter({ name: 'wallet', ...held }, 'ann', PLENTY),
    ledger.counter({ name: 'stock', ...held }, 'sku', items),
    ledger.limit({ name: 'plan', limit: PLENTY, window: 'month', ...held }, 'org'),
  ];
}

/** An order that `make` declares. With `retryAfterMs`, another process attempts it again. */
const ordering =
  (make: (ledger) => Order, retryAfterMs?: number): Scenario =>
  (ledger, world) => {
    const order = make(ledger);
    return async (begin) => {
      const process = await world.start();
      begin();
      await order.attempt(process);
      if (retryAfterMs === undefined) return;
      await world.clock.sleep(retryAfterMs);
      await order.attempt(await world.start());
    };
  };

const purchase = (key?: string) => (ledger) => new Order(ledger, amountsOf(shop(ledger), 10, 1, 3), key);
const refusal = (ledger) => new Order(ledger, amountsOf(shop(ledger, {}, 1), 10, 2, 3));
const sharded = (ledger) => ledger.counter({ name: 'stock', shards: 3 }, 'sku', 30);
const shardedSale = (key?: string) => (ledger) => new Order(ledger, amountsOf([sharded(ledger)], 25), key);

const transfer = (key?: string) => (ledger) => {
  const [from, to] = ['ann', 'bob'].map((owner) => ledger.counter({ name: 'wallet' }, owner, 100));
  return new Transfer(ledger, from, to, 40, key);
};

const twoLongLimits = (ledger) => {
  const accounts = ['ann', 'org'].map((name) => ledger.limit({ name, limit: PLENTY, window: 'month' }, name));
  return new Order(ledger, amountsOf(accounts, 2, 3));
};

const lastItem: Scenario = (ledger, world) => {
  const [wallet, stock] = shop(ledger, {}, 1);
  const rivalWallet = ledger.counter({ name: 'wallet' }, 'bob', PLENTY);
  const order = new Order(ledger, amountsOf([wallet, stock], 10, 1), 'order');
  return async (begin) => {
    const process = await world.start();
    begin();
    await order.attempt(process);
    await world.clock.sleep(21 * SECOND);
    await new Order(ledger, amountsOf([rivalWallet, stock], 10, 1), 'rival').attempt(await world.start());
    await order.attempt(await world.start());
  };
};

const refund: Scenario = (ledger, world) => {
  const order = purchase()(ledger);
  return async (begin) => {
    const allowed = await order.attempt(await world.start());
    await world.clock.sleep(SECOND);
    begin();
    await order.refund(allowed);
  };
};

const reserve: Scenario = (ledger, world) => {
  const amounts = amountsOf(shop(ledger, { hold: LONG_HOLD_MS }), 10, 1, 3);
  return async (begin) => {
    const process = await world.start();
    begin();
    await new Reservation(ledger, amounts, { holdMs: LONG_HOLD_MS }).reserve(process);
  };
};

/** A reservation is made, and `afterMs` later another process does `act` to it, given new costs to ask for. */
const following =
  (act, { holdMs = LONG_HOLD_MS, settlesLate = false, afterMs = SECOND } = {}): Scenario =>
  (ledger, world) => {
    const accounts = shop(ledger, { hold: holdMs, settleWithin: settlesLate ? '1d' : undefined });
    const reservation = new Reservation(ledger, amountsOf(accounts, 10, 4, 3), { holdMs, settlesLate });
    return async (begin) => {
      await reservation.reserve(await world.start());
      await world.clock.sleep(afterMs);
      const process = await world.start();
      begin();
      await act({ reservation, process, costs: amountsOf(accounts, 17, 2, 9), world });
    };
  };

const settle = ({ reservation, process, costs }) => reservation.settle(process, costs);

async function amendThenSettle({ reservation, process, costs, world }) {
  await reservation.amend(process, { costs });
  await world.clock.sleep(5 * SECOND);
  await reservation.settle(await world.start());
}

const checkout: Scenario = (ledger, world) => {
  const deal = new Checkout(ledger, amountsOf(shop(ledger, { hold: SHORT_HOLD_MS }), 10, 1, 3));
  const attempt = async (process) => {
    const reserved = await deal.reserve(process);
    if (reserved.was('allowed', 'replayed')) await deal.settle(process, reserved);
  };
  return async (begin) => {
    const process = await world.start();
    begin();
    await attempt(process);
    await world.clock.sleep(2 * SHORT_HOLD_MS);
    await attempt(await world.start());
  };
};

const job: Scenario = (ledger, world) => {
  const amounts = amountsOf(shop(ledger, { hold: SHORT_HOLD_MS, settleWithin: '1d' }), 10, 1, 3);
  return async (begin) => {
    const process = await world.start();
    begin();
    await new Job(ledger, amounts).run(process, SHORT_HOLD_MS / 2);
  };
};

/** The scenario on a plan with credit, whose rollover and allowance are spent, so that its costs fall on packs. */
const onPacks =
  (scenario: Scenario): Scenario =>
  (ledger, world) => {
    ledger.creditAccounts = [];
    const callers = scenario(ledger, world);
    return async (begin) => {
      await new Order(ledger, amountsOf(ledger.creditAccounts, 35)).attempt(await world.start());
      await callers(begin);
    };
  };

export const SCENARIOS: Record<string, Scenario> = {
  'a purchase': ordering(purchase()),
  'a purchase that is refused': ordering(refusal),
  'a charge of two long limits': ordering(twoLongLimits),
  'a keyed purchase': ordering(purchase('order')),
  'a keyed purchase that is retried at once': ordering(purchase('order'), 0),
  'a keyed purchase that is retried after 3 minutes': ordering(purchase('order'), 3 * MINUTE),
  'a keyed purchase of the last item, with a rival': lastItem,
  'a refund': refund,
  'a purchase with packs': onPacks(ordering(purchase())),
  'a refund to packs': onPacks(refund),
  'a settlement with packs': onPacks(following(settle, { holdMs: SHORT_HOLD_MS })),
  'a transfer': ordering(transfer()),
  'a keyed transfer that is retried after 3 minutes': ordering(transfer('gift'), 3 * MINUTE),
  'a sale from several shards': ordering(shardedSale()),
  'a keyed sale from several shards that is retried': ordering(shardedSale('order'), 3 * MINUTE),
  'an addition to shards': ordering((ledger) => new Addition(ledger, sharded(ledger), 25)),
  'a set of shards': ordering((ledger) => new Recount(ledger, sharded(ledger), 9)),
  'a reset of shards': ordering((ledger) => new Reset(ledger, sharded(ledger))),
  'a reservation': reserve,
  'a settlement': following(settle, { holdMs: SHORT_HOLD_MS }),
  'a late settlement': following(settle, { holdMs: SHORT_HOLD_MS, settlesLate: true, afterMs: MINUTE }),
  'a cancellation': following(({ reservation, process }) => reservation.cancel(process)),
  'an amendment of costs': following(({ reservation, process, costs }) => reservation.amend(process, { costs })),
  'an amendment of the hold': following(
    ({ reservation, process }) => reservation.amend(process, { holdMs: LONG_HOLD_MS }),
    { holdMs: SHORT_HOLD_MS },
  ),
  'an amendment whose estimates are then settled': following(amendThenSettle),
  'a keyed checkout that is retried after its hold': checkout,
  'work that is renewed, and whose estimate stands': job,
};
