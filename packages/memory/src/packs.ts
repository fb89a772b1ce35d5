/** Twin of lua/verbs/add-pack.lua and revoke-pack.lua. */
import { type Outcome, type PackJob, packKeptMs, walletPathsOf } from '@tallygate/core';
import type { Account } from './account.js';
import { Wallet } from './wallet.js';

export function changePacks({ tables, owner, tally, split }: Account, job: PackJob, mark: number): Outcome {
  const { operation, now } = tally;
  const wallet = split?.wallet ?? new Wallet();
  const done = { status: 'ok', tallies: [tally] } as const;
  const found = wallet.find(job.verb === 'add-pack' ? job.pack.id : job.id, now);
  const packs = found && [{ ...found }];
  if (job.verb === 'revoke-pack') {
    if (found) wallet.revoke(found.id, now, packKeptMs(operation.policy));
    return { ...done, packs };
  }
  if (found) return { ...done, status: 'replayed', packs };
  const packRefusal = wallet.refusalOf(job.pack, now);
  if (packRefusal) return { ...done, packRefusal };
  if (!split?.wallet) {
    // Packs were paid for, so like counters they are never dropped to make room.
    tables.makeRoom(1, now, mark, true);
    tables.set(walletPathsOf(operation.policy.name)[0], owner, wallet, true);
  }
  return { ...done, packs: [{ ...wallet.add(job.pack, now) }] };
}
