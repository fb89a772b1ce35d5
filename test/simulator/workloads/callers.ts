/** What the callers of several workloads do. */
import { type Account, type Amounts, LONG_LIMITS, PLENTY } from '../ledger/accounts';
import type { Order } from '../ledger/order';
import { TIMEOUT_MS } from '../world/process';
import type { World } from '../world/world';

/** Costs vary widely, so that one deal's mistake is unlikely to hide behind another's doubt. */
export function someCost({ random }: World) {
  return random.integer(1, 40);
}

export function costsFor(world: World, accounts: Iterable<Account>): Amounts {
  return new Map([...accounts].map((account) => [account, someCost(world)]));
}

/** Most often two or more, in any order. */
export function someOf<Item>({ random }: World, items: Item[]) {
  return random.shuffle(items).slice(0, random.chance(0.15) ? 1 : random.integer(2, items.length));
}

/** Enough for a few callers, or for all. */
export function someBalance({ random }: World) {
  return random.chance(0.5) ? random.integer(40, 120) : PLENTY;
}

export function someLongLimit(world: World, balance = someBalance(world)) {
  return world.random.pick(LONG_LIMITS)(balance);
}

/** For half of the orders. */
export function maybeKey({ random }: World) {
  return random.chance(0.5) ? `key-${random.bytes(4).toString('hex')}` : undefined;
}

/** Attempts an order once, or with a key several times: side by side or long after, and from any process. */
export async function place(world: World, order: Pick<Order, 'attempt'>, isKeyed: unknown) {
  const attempt = async () => order.attempt(await world.anyProcess());
  const retries = Array.from({ length: isKeyed ? world.random.integer(0, 3) : 0 }, () => world.longPause());
  return Promise.all([attempt(), ...retries.map((pause) => pause.then(attempt))]);
}

/** Refunds an order if a process that is still running was allowed it, and says whether that is known to be done. */
export async function refund(world: World, order: Order) {
  // A retry that is still on its way would rightly be charged afresh after the refund.
  if (order.steps.some((step) => step.isUnheard)) await world.clock.sleep(2 * TIMEOUT_MS);
  await world.pause();
  const allowed = order.steps.find((step) => step.was('allowed') && step.process.isRunning);
  return allowed !== undefined && (await order.refund(allowed)).was('done');
}
