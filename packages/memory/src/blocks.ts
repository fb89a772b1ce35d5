import { type Account, type Block, clearAt } from './account.js';
import { blockExpiry } from './preserve.js';

/** Starts the next lock-out, if this refusal earns one. Twin of lua/lib/blocks.lua. */
export function strike(account: Account, mark: number): void {
  const { tables, owner, tally, block } = account;
  const { blockFor, blockPath, resetsAfterBlock, algorithm } = tally.operation.policy;
  if (!blockFor || tally.operation.cost > algorithm.capacity(tally)) return;
  const strikes = Math.min((block?.strikes ?? 0) + 1, blockFor.length);
  const until = tally.now + (blockFor[strikes - 1] as number);
  const expiresAt = Math.max(blockExpiry(tally, until), block?.expiresAt ?? 0);
  const next: Block = { strikes, until, expiresAt, usedAt: 0 };
  // It is stored even with no room: an error would let `onStoreError` admit the call. Only a stored key can earn one.
  if (!block) tables.tryRoom(1, tally.now, mark, false);
  tables.set(blockPath, owner, next, false);
  tally.blockedUntil = until;
  if (resetsAfterBlock) clearAt(account, until);
}

/** Twin of lua/verbs/unblock.lua. */
export function unblock({ tables, owner, tally, cell, previous }: Account): void {
  for (const each of [cell, previous]) {
    if (each?.rare && (each.rare.clearsAt ?? 0) > tally.now) each.rare = { ...each.rare, clearsAt: undefined };
  }
  tables.delete(tally.operation.policy.blockPath, owner);
  tally.blockedUntil = 0;
  tally.clearsAt = undefined;
}
