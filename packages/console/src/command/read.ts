/** Reads stored values through lua/read.lua, so that the limiter's own Lua says what they mean. */
import { createHash } from 'node:crypto';
import type { StoredKey } from '@tallygate/core';
import { isScriptMissing } from '@tallygate/redis';
import type { Database } from './database.js';
import { READ_SCRIPT } from './script.generated.js';

const SHA: string = createHash('sha1').update(READ_SCRIPT).digest('hex');
/** Redis serves no one else during a call. */
const KEYS_PER_CALL: number = 32;
const GONE: number = -2;

/** The fields of lua/lib/fields.lua. */
export type Cell = { value: number } & Partial<
  Record<
    'granted' | 'held' | 'heldUntil' | 'part' | 'refilledAt' | 'blockedUntil' | 'startedAt' | 'clearsAt' | 'expiresAt',
    number
  >
>;

export interface Reading<Key extends StoredKey = StoredKey> {
  readonly key: Key;
  /** The server's time, or ours if it keeps that to itself. */
  readonly now: number;
  /** When Redis drops the key, if ever. */
  readonly expiresAt: number | undefined;
  readonly cell: Cell | undefined;
  /** `text` is the start of the value, unless the key is of another Redis type. */
  readonly corrupt: { readonly text: string | null } | undefined;
}

type Reply = [time: number, ...{ ttl: number; cell?: Record<string, string>; corrupt?: true; text?: string }[]];

function contentOf(key: StoredKey): string {
  // A window may be a counter's.
  const signed = key.content === 'cell' && !key.place.isBlock && !key.place.layout.suffix;
  return signed ? 'signed' : key.content;
}

/** The record of a counter's shards goes with them, and adds 0 to their sum. */
function isShardCount(key: StoredKey, cell: Partial<Cell> | undefined): boolean {
  return contentOf(key) === 'signed' && cell?.part !== undefined;
}

async function evaluate(database: Database, keys: readonly StoredKey[]): Promise<Reply> {
  const names = keys.map(({ redisKey }) => redisKey);
  const send = (...script: string[]): Promise<string> =>
    database.send(names[0] as string, ...script, String(keys.length), ...names, ...keys.map(contentOf));
  const text = await send('EVALSHA', SHA).catch((error: unknown) => {
    if (isScriptMissing(error)) return send('EVAL', READ_SCRIPT);
    throw error;
  });
  return JSON.parse(text) as Reply;
}

async function readTogether<Key extends StoredKey>(database: Database, keys: Key[]): Promise<Reading<Key>[]> {
  const [time, ...results] = await evaluate(database, keys);
  const now = time || Date.now();
  return results.flatMap(({ ttl, cell, corrupt, text = null }, index) => {
    if (ttl === GONE) return [];
    const numbers = cell && Object.fromEntries(Object.entries(cell).map(([name, digits]) => [name, Number(digits)]));
    return {
      key: isShardCount(keys[index] as Key, numbers)
        ? { ...(keys[index] as Key), sharded: true }
        : (keys[index] as Key),
      now,
      expiresAt: ttl < 0 ? undefined : now + ttl,
      cell: numbers as Cell | undefined,
      corrupt: corrupt && { text },
    };
  });
}

/** Leaves out the keys that have gone since the scan. */
export async function read<Key extends StoredKey>(database: Database, keys: readonly Key[]): Promise<Reading<Key>[]> {
  // Calls go one key at a time on a Cluster, where even a slot can be on two nodes, and a few calls at a time anywhere.
  const size = database.hasSlots ? 1 : KEYS_PER_CALL;
  const readings: Reading<Key>[] = [];
  const waiting = [...keys];
  while (waiting.length > 0) {
    const calls: Promise<Reading<Key>[]>[] = [];
    for (const round = waiting.splice(-4 * KEYS_PER_CALL); round.length > 0; ) {
      calls.push(readTogether(database, round.splice(0, size)));
    }
    readings.push(...(await Promise.all(calls)).flat());
  }
  return readings;
}

/** The server's time, if scripts may read it. */
export async function readTime(database: Database, key: StoredKey): Promise<number | undefined> {
  return (await evaluate(database, [key]))[0] || undefined;
}
