/** Who pays for a limit that has no `key` of its own. */
import { invalid, isAbsent, isPending, type Key } from '@tallygate/core';
import { ipKey } from './address.js';
import type { RequestReader } from './reader.js';
import type { Call } from './request-state.js';

/** The signed-in user's `id` or `sub`. */
export function userIdOf<Request>(reader: RequestReader<Request>, request: Request): unknown {
  for (const user of reader.users(request) as ({ id?: unknown; sub?: unknown } | undefined)[]) {
    const id = user?.id ?? user?.sub;
    if (!isAbsent(id) && typeof user === 'object') return id;
  }
  return undefined;
}

export function addressKeyOf<Request>(reader: RequestReader<Request>, { request, defaults }: Call<Request>): Key {
  return ipKey(reader.address(request), defaults.ipv6Prefix);
}

function defaultKey<Request>(reader: RequestReader<Request>, call: Call<Request>): unknown {
  const id = userIdOf(reader, call.request);
  if (typeof id === 'object' && !Array.isArray(id)) {
    const fix = 'cannot be a key: give key, a function that turns it into text';
    throw invalid("the signed-in user's id", id, fix, 'INVALID_KEY');
  }
  return id ?? addressKeyOf(reader, call);
}

/** It is worked out once for a call, however many limits ask. */
export function sharedKeyOf<Request>(reader: RequestReader<Request>, call: Call<Request>, inherited: boolean): unknown {
  if (call.sharedKey !== undefined) return call.sharedKey;
  const {
    request,
    rest,
    state,
    defaults: { key },
  } = call;
  let given: unknown;
  if (typeof key !== 'function') given = key ?? defaultKey(reader, call);
  else given = inherited && state.keyArguments ? key(...state.keyArguments) : key(request, ...rest);
  // Each limit waits for it, and a lazy query would run again each time.
  call.sharedKey = isPending(given) ? Promise.resolve(given) : given;
  return call.sharedKey;
}
