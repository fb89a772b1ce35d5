/**
 * What a request pays when it is turned away before its handler, as by authentication. No user may be signed in then, so
 * a callback may fail, and that must neither spare the request nor change its answer.
 */
import { encodeKey, type Operation } from '@tallygate/core';
import type { Call } from './request-state.js';
import { type MountedLimit, read } from './route-limit.js';

/** The key of the limits that have none of their own, and that of the client's address. */
type Keys<Request> = Record<'shared' | 'address', (call: Call<Request>) => unknown>;

export async function unlessFails<Value>(get: () => Value): Promise<Awaited<Value> | undefined> {
  try {
    return await get();
  } catch {
    return undefined;
  }
}

/** No work was done and nothing was sold, so there is nothing to hold, to take from stock or to bill. */
function countsRequests({ policy }: Operation): boolean {
  return policy.holdMs === 0 && !policy.algorithm.isStock && !policy.journal && !policy.hasCredit;
}

async function payerOf<Request>(call: Call<Request>, ownKey: unknown, keys: Keys<Request>): Promise<unknown> {
  const source = ownKey ?? call.defaults.key;
  // A fixed key is everyone's allowance, which a stranger must not be able to use up.
  if (source !== undefined && typeof source !== 'function') return keys.address(call);
  try {
    const key = await (ownKey === undefined ? keys.shared(call) : read(ownKey, call));
    encodeKey(key);
    return key;
  } catch {
    return keys.address(call);
  }
}

/** Nothing if the limit is skipped, counts something else, or has a size that cannot be told. */
export async function turnedAwayOperation<Request>(
  call: Call<Request>,
  { sample, sources: [ownKey, ...sources], skip, build }: MountedLimit<Request>,
  keys: Keys<Request>,
): Promise<Operation | undefined> {
  const tryToRead = (source: unknown): Promise<unknown> => unlessFails(() => read(source, call));
  if (!countsRequests(sample) || (await tryToRead(skip))) return undefined;
  const key = await payerOf(call, ownKey, keys);
  const [cost, limit, partition, timeZone, anchor, burst] = await Promise.all(sources.map(tryToRead));
  const costing = (amount: unknown): Promise<Operation | undefined> =>
    unlessFails(() => build([key, amount, limit, partition ?? key, timeZone, anchor, burst], call));
  return (await costing(cost)) ?? costing(1);
}
