/** Checks that run the real limiter against a server, on a key of their own. */
import { randomUUID } from 'node:crypto';
import { receiptKey, SECOND, TallygateError } from '@tallygate/core';
import { Partitions } from '@tallygate/redis';
import type { Database, Server } from '../database.js';
import { roughly } from '../format.js';
import { withLimiter } from '../limiter.js';
import { readTime } from '../read.js';
import { type Finding, fail, ok, warn } from './finding.js';

const LIMIT = { name: 'tallygate-doctor', limit: 1, window: '1h', hold: '1m', blockFor: '1m' } as const;
const TOGETHER: number = 4;
/** Enough to find a server that has a single slot. */
const MAX_ATTEMPTS: number = 200_000;
const ROUND_TRIPS: number = 21;
const SLOW_ABOVE_MS: number = 10;

const NO_PARTITION: Finding = ok('not checked: no partition is on this server');

/** Keys that no one uses, in the server's slots. There are none if it serves none of the `partitions`. */
function keysOn(server: Server, count: number, partitions?: number): string[] {
  const stem = randomUUID();
  const layout = partitions === undefined ? undefined : new Partitions(partitions, '{');
  const keys: string[] = [];
  for (let attempt = 0; keys.length < count && attempt < MAX_ATTEMPTS; attempt++) {
    const key = `${stem}-${attempt}`;
    if (server.serves(layout ? layout.headOf(layout.slotOf(key)) : key)) keys.push(key);
  }
  return keys;
}

export async function script(server: Server, database: Database): Promise<Finding> {
  const [key, ...others] = keysOn(server, 1 + TOGETHER, await database.partitions());
  if (!key) return NO_PARTITION;
  const limit = { ...LIMIT, key };
  const plain = { name: limit.name, limit: 1, window: limit.window, key: limit.key };
  try {
    await withLimiter(database, async (limiter) => {
      // Keys that are decided together, and in one turn, are what a slot or a proxy can come between.
      const several = others.map((other) => ({ ...plain, key: other }));
      await Promise.all([limiter.consume(plain), limiter.consume(several)]);
      await Promise.all([plain, ...several].map((each) => limiter.reset(each)));
      const { reservationId } = await limiter.reserve(limit);
      await limiter.consume(limit);
      await limiter.settle(reservationId);
      await limiter.reset(limit);
    });
    return ok('charged, reserved, settled and reset a trial key');
  } catch (error) {
    if (!(error instanceof TallygateError)) throw error;
    return fail(error.message, 'Mend this first: an app that connects as this user cannot decide.');
  }
}

/** How far the server's clock is ahead of ours, beyond what the round trip leaves in doubt. */
async function offsetOf(server: Server, database: Database): Promise<number | undefined> {
  const [tag = ''] = keysOn(server, 1);
  const sentAt = Date.now();
  const time = await readTime(database, { redisKey: receiptKey(database.head, tag, ''), tag, content: 'receipt' });
  return time && Math.min(0, time - sentAt) + Math.max(0, time - Date.now());
}

export async function timePermission(server: Server, database: Database): Promise<Finding> {
  if ((await offsetOf(server, database)) !== undefined) return ok('scripts may call TIME');
  return warn(
    'scripts may not call TIME',
    "Allow +time. Without it windows follow each app's clock, and a late call cannot be refused.",
  );
}

export async function clockOffset(server: Server, database: Database): Promise<Finding> {
  const offset = await offsetOf(server, database);
  if (offset === undefined) {
    return { status: 'forbidden', detail: 'not checked: the server forbids TIME', advice: 'Allow +time.' };
  }
  if (Math.abs(offset) < SECOND) return ok('within 1s of this machine');
  return warn(
    `${roughly(Math.abs(offset))} ${offset > 0 ? 'ahead of' : 'behind'} this machine`,
    'Run NTP on both. Windows follow the clock of Redis, so if that is the wrong one they turn at the wrong time.',
  );
}

export async function latency(server: Server, database: Database): Promise<Finding> {
  const [key] = keysOn(server, 1, await database.partitions());
  if (!key) return NO_PARTITION;
  const limit = { ...LIMIT, key };
  const times: number[] = [];
  await withLimiter(database, async (limiter) => {
    while (times.length < ROUND_TRIPS) {
      const start = performance.now();
      await limiter.peek(limit);
      times.push(performance.now() - start);
    }
  });
  const median = times.sort((a, b) => a - b)[ROUND_TRIPS >> 1] as number;
  const detail = `${median.toFixed(1)} ms a decision from here, as the median of ${ROUND_TRIPS}`;
  if (median <= SLOW_ABOVE_MS) return ok(detail);
  return warn(detail, 'Run doctor next to the app. If it is slow there too, move Redis closer or take load off it.');
}
