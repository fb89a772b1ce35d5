/** Each shard is a counter of its own with a share of the upper bound, so no race can cross the whole bound. */

import type { Runtime } from '../base/runtime.js';
import { shardTag } from '../format/keys.js';
import { MAX } from '../input/values.js';
import type { Job, Store } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import { algorithmOf, emptyTally, fits, isMissing, type Tally } from '../jobs/tally.js';

export function isSharded({ policy }: Operation): boolean {
  return policy.shards > 1;
}

export function shareOf(total: number, shards: number, index: number): number {
  return Math.floor(total / shards) + (index < total % shards ? 1 : 0);
}

export function shardsOf(whole: Operation, shards: number = whole.policy.shards): Operation[] {
  return Array.from({ length: shards }, (_, index) => ({
    ...whole,
    tag: shardTag(whole.tag, index),
    limit: shareOf(Math.min(whole.limit, MAX), shards, index),
    chargedAt: undefined,
  }));
}

/** The whole counter's tally. With `mustExist`, one lost shard makes it missing. */
export function sum(whole: Operation, shards: readonly Tally[]): Tally {
  const { period, now } = shards[0] as Tally;
  const tally = emptyTally(whole, period, now);
  tally.value = shards.reduce((total, { value }) => total + value, 0);
  tally.found = shards.some(({ found }) => found) && !shards.some(isMissing);
  if (!fits(tally)) tally.verdict = 'short';
  return tally;
}

/** A shard that is past its share has used the room of others, so their bounds are lowered by as much. */
function withoutExcess(shards: readonly Tally[]): Tally[] {
  let excess = shards.reduce((total, { operation, value }) => total + Math.max(0, value - operation.limit), 0);
  return shards.map((tally) => {
    const { operation, value } = tally;
    const cut = Math.min(excess, Math.max(0, operation.limit - value));
    excess -= cut;
    return cut > 0 ? { ...tally, operation: { ...operation, limit: operation.limit - cut } } : tally;
  });
}

/** Takes from as few shards as will do, and adds evenly, starting anywhere so that the load spreads. */
export function allocate(read: readonly Tally[], cost: number, runtime: Runtime): Operation[] {
  const shards = cost < 0 ? withoutExcess(read) : read;
  const first = Math.floor(runtime.random() * shards.length);
  const open = [...shards.slice(first), ...shards.slice(0, first)]
    .map((tally) => ({ operation: tally.operation, room: algorithmOf(tally).room(tally) }))
    .filter(({ room }) => room > 0);
  const enough = (room: number): number => Math.min(room, Math.abs(cost));
  open.sort((a, b) => (cost > 0 ? enough(b.room) - enough(a.room) : enough(a.room) - enough(b.room)));
  let left = Math.abs(cost);
  return open.flatMap(({ operation, room }, index) => {
    const part = Math.min(room, cost > 0 ? left : Math.ceil(left / (open.length - index)));
    left -= part;
    return part > 0 ? { ...operation, cost: Math.sign(cost) * part } : [];
  });
}

export async function readShards(
  store: Store,
  whole: Operation,
  { now, deadline }: Job,
  count?: number,
): Promise<readonly Tally[]> {
  return (await store.apply({ verb: 'peek', operations: shardsOf(whole, count), now, deadline })).tallies;
}
