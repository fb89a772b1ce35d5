import type { Workload } from '../simulate';
import { bursts, limits, purchases, refunds, shards, transfers } from './charges';
import { credit } from './credit';
import { amendments, checkouts, concurrency, renewals, reservations } from './holds';
import { waiters } from './waiters';

/** Each runs in one slot and across slots. To add one, write it from the deals in ../ledger and name it here. */
export const WORKLOADS: Record<string, Workload> = {
  limits,
  bursts,
  purchases,
  refunds,
  transfers,
  shards,
  reservations,
  amendments,
  checkouts,
  renewals,
  concurrency,
  waiters,
  credit,
};
