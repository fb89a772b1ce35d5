import { TopUp } from '../ledger/credit';
import type { Workload } from '../simulate';
import { place, someCost } from './callers';
import { purchases, refunds } from './charges';
import { amendments, checkouts, reservations } from './holds';

/** One of the other workloads on a plan with credit, while webhooks top it up. */
export const credit: Workload = (ledger, world) => {
  ledger.creditAccounts = [];
  const callers = world.random.pick([purchases, refunds, reservations, amendments, checkouts])(ledger, world);
  const topUp = () => place(world, new TopUp(ledger, ledger.creditAccounts[0], someCost(world)), true);
  return () => Promise.all([callers(), world.crowd(world.random.integer(0, 2), topUp)]);
};
credit.weight = 3;
