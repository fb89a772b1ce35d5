import { types } from 'node:util';
import { invalid, isUnavailable } from '../base/errors.js';
import { isPending } from '../base/eventually.js';
import { isNoTime, LONGEST, parseDuration } from '../input/duration.js';
import { fieldsOf, pauseAskedBy } from '../input/retry-headers.js';
import type { Operation } from '../jobs/operation.js';
import { isOverridable, payerOf } from '../overrides/payer.js';
import type { Stores } from './stores.js';

function lengthOf(given: unknown, now: number): number {
  if (typeof given === 'number' || typeof given === 'string') {
    // A length that was worked out, with jitter or from a time that has passed, is no mistake.
    const length = typeof given === 'number' ? Math.max(0, Math.ceil(given)) : given;
    return isNoTime(length) ? 0 : parseDuration('pause', length);
  }
  if (types.isDate(given)) {
    if (given.getTime() - now <= LONGEST) return Math.max(0, given.getTime() - now);
  } else if (typeof given === 'object' && given !== null && !isPending(given)) {
    // The errors of axios, got and ky carry their response.
    const isError = types.isNativeError(given) || given instanceof Error;
    const { headers = isError ? (given as { response?: { headers?: unknown } }).response?.headers : given } = given as {
      headers?: unknown;
    };
    if (typeof headers === 'object' && headers !== null) return pauseAskedBy(fieldsOf(headers), now);
  }
  throw invalid('pause', given, 'is not valid: give a response, its headers, a duration such as "30s", or a Date');
}

/** `limiter.pause`. An outage is no fault of the job that calls it, so that is only reported. */
export async function pause(stores: Stores, operations: readonly Operation[], length: unknown): Promise<number> {
  const { overrides } = stores;
  const { pauses } = overrides;
  const payers = operations.filter(isOverridable).map(payerOf);
  if (payers.length === 0)
    throw invalid('pause on', operations[0]?.policy.name, 'is not valid: a counter cannot be paused, so give a limit');
  const forMs = lengthOf(length, pauses.now());
  const leftMs = (): number => Math.max(...payers.map((payer) => pauses.leftMs(payer)));
  if (forMs === 0) return overrides.whenKnown(payers, leftMs, leftMs);
  const startedAt = stores.runtime.now();
  await Promise.all(payers.map((payer) => pauses.lengthen(payer, forMs))).catch((error: unknown) => {
    stores.report(error, []);
    if (!isUnavailable(error)) throw error;
  });
  // The store's time is known only to within a round trip, which is not to show as more than was asked for.
  const left = leftMs();
  return left - forMs <= Math.ceil(stores.runtime.now() - startedAt) ? Math.min(left, forMs) : left;
}
