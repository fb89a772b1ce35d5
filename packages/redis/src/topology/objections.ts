/** The reasons for which a server that answers is still not used. */
import { type Job, quote, TallygateError } from '@tallygate/core';
import { refused } from '../failures.js';
import { NO_PARTITIONS } from './record.js';

export interface Objection {
  readonly error: TallygateError;
  /** How long it stands before the server is asked again. */
  readonly standsMs: number;
  covers(job: Job): boolean;
}

const STANDS_MS: number = 1000;

export function blindProxy(): Objection {
  const message =
    'a proxy in front of Redis ignores hash tags, so counts would be split between its backends: set hash_tag: "{}" in Twemproxy or enable_hashtagging in Envoy, or connect to one Redis';
  return { error: new TallygateError('UNSUPPORTED_SERVER', message), standsMs: STANDS_MS, covers: () => true };
}

/** The limiter would look for every key in another place, so stock and usage would seem to have vanished. */
export function otherPartitions(recorded: string, given: number | undefined): Objection {
  const number = /^\d{1,4}$/.test(recorded) ? recorded : quote(recorded.slice(0, 20));
  const [stored, fix] =
    recorded === NO_PARTITIONS
      ? ['without partitions', 'leave the option out']
      : [`with partitions: ${number}`, `give it partitions: ${number}`];
  const message = `this prefix is stored ${stored}, and the limiter has ${given ?? 'none'}: ${fix}, or give it another prefix and set the counters there, as "Changing partitions" in docs/redis.md shows`;
  return { error: new TallygateError('PARTITIONS_MISMATCH', message), standsMs: STANDS_MS, covers: () => true };
}

/** A hold that could be made but not settled would lapse, and what was sold would be sold again. */
export function lacksForHolds(command: string): Objection {
  const message = `Redis lacks or forbids ${command}, without which a hold cannot be ended: use Redis 6.2 or later, with the ACL in docs/redis.md`;
  return {
    error: new TallygateError('UNSUPPORTED_SERVER', message),
    standsMs: STANDS_MS,
    covers: ({ operations }) => operations.some(({ holdMs }) => holdMs > 0),
  };
}

/** The survey writes, so a full or read-only server refuses it. Reads are still served. */
export function refusesWrites(cause: unknown): Objection {
  return { error: refused(cause), standsMs: 0, covers: ({ verb }) => verb !== 'peek' };
}
