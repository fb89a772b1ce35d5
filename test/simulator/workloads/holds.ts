import { type Amounts, PLENTY } from '../ledger/accounts';
import { Checkout } from '../ledger/checkout';
import { Reservation } from '../ledger/reservation';
import { Job, SettlingJob, Task } from '../ledger/work';
import type { Workload } from '../simulate';
import { DAY, SECOND } from '../world/clock';
import type { World } from '../world/world';
import { costsFor, someBalance, someLongLimit, someOf } from './callers';

/** It outlasts the run, so the last read shows what is held. */
export const LONG_HOLD_MS = 10 * DAY;
const SHORT_HOLDS_MS = [2 * SECOND, 20 * SECOND];

/** Accounts that all have the same hold. */
function shop(ledger, world: World, { holdMs, settlesLate }, balance = () => someBalance(world)) {
  const held = { hold: holdMs, settleWithin: settlesLate ? '1d' : undefined };
  return [
    ledger.counter({ name: 'wallet', ...held }, 'ann', balance()),
    ledger.counter({ name: 'stock', ...held }, 'sku', balance()),
    ledger.limit({ name: 'plan', ...someLongLimit(world, balance()), ...held }, 'org'),
  ];
}

function someTerms({ random }: World, holdsMs = [...SHORT_HOLDS_MS, LONG_HOLD_MS]) {
  return { holdMs: random.pick(holdsMs), settlesLate: random.chance(0.5) };
}

/** Often none is above its estimate, since one that is may rightly pass a limit, and then that cannot be checked. */
function realCosts(world: World, estimates: Amounts): Amounts {
  if (world.random.chance(0.4)) return costsFor(world, estimates.keys());
  return new Map([...estimates].map(([account, estimate]) => [account, world.random.integer(0, estimate)]));
}

/** Settlements and cancellations that race each other and the lapse. */
export const reservations: Workload = (ledger, world) => {
  const terms = someTerms(world);
  const accounts = shop(ledger, world, terms);
  return () =>
    world.crowd(6, async () => {
      const reservation = new Reservation(ledger, costsFor(world, someOf(world, accounts)), terms);
      if (!(await reservation.reserve(await world.anyProcess())).was('allowed')) return;
      await world.crowd(world.random.integer(0, 3), async () => {
        const process = await world.anyProcess();
        if (world.random.chance(0.3)) return reservation.cancel(process);
        return reservation.settle(process, realCosts(world, reservation.amounts));
      });
    });
};

/** What the amendments have made of a reservation shows in what it holds at the end, or in the estimates that stand. */
export const amendments: Workload = (ledger, world) => {
  const terms = someTerms(world, [20 * SECOND, LONG_HOLD_MS]);
  const accounts = shop(ledger, world, terms).filter(({ isLog }) => !isLog);
  const { random } = world;
  return () =>
    world.crowd(4, async () => {
      const reservation = new Reservation(ledger, costsFor(world, someOf(world, accounts)), terms);
      if (!(await reservation.reserve(await world.anyProcess())).was('allowed')) return;
      const amend = async () => {
        const costs = random.chance(0.8) ? costsFor(world, reservation.amounts.keys()) : undefined;
        const holdMs = !costs || random.chance(0.4) ? someTerms(world).holdMs : undefined;
        await reservation.amend(await world.anyProcess(), { costs, holdMs });
      };
      const end = async () => {
        const process = await world.anyProcess();
        if (random.chance(0.25)) return reservation.cancel(process);
        return reservation.settle(process, random.chance(0.3) ? realCosts(world, reservation.amounts) : undefined);
      };
      await Promise.all([world.crowd(random.integer(1, 3), amend), world.crowd(random.integer(0, 1), end)]);
    });
};

/** A client that retries a whole checkout, reserve and settle, under one idempotency key. */
export const checkouts: Workload = (ledger, world) => {
  const accounts = shop(ledger, world, someTerms(world, SHORT_HOLDS_MS));
  return () =>
    world.crowd(4, () => {
      const checkout = new Checkout(ledger, costsFor(world, someOf(world, accounts)));
      return world.crowd(world.random.integer(1, 3), async () => {
        const reserved = await checkout.reserve(await world.anyProcess());
        if (!reserved.was('allowed', 'replayed')) return;
        await world.longPause();
        await checkout.settle(await world.anyProcess(), reserved);
      });
    });
};

/** Work that outlasts its hold. */
export const renewals: Workload = (ledger, world) => {
  const holdMs = 9 * SECOND;
  const accounts = shop(ledger, world, { holdMs, settlesLate: true }, () => PLENTY);
  return () =>
    world.crowd(4, async () => {
      const process = await world.anyProcess();
      const Kind = world.random.pick([Job, SettlingJob]);
      await new Kind(ledger, costsFor(world, someOf(world, accounts))).run(
        process,
        world.random.between(0, 2 * holdMs),
      );
    });
};

export const concurrency: Workload = (ledger, world) => {
  const slots = { name: 'slots', algorithm: 'concurrency', limit: 60, hold: LONG_HOLD_MS };
  const account = ledger.limit(slots, 'vendor');
  return () =>
    world.crowd(10, async () => {
      const process = await world.anyProcess();
      await new Task(ledger, costsFor(world, [account])).run(process, world.random.between(0, 5 * SECOND));
    });
};
