/** Checks of every key under the prefix, in one scan. */

import {
  decodeKey,
  headOf,
  isSharedKey,
  isValueKey,
  parseStoredKey,
  partitionsKey,
  patternFor,
  quote,
  type StoredKey,
} from '@tallygate/core';
import type { Database } from '../database.js';
import { isBalance } from '../entry.js';
import { describeCorrupt } from '../entry-table.js';
import { whatIsThere } from '../find.js';
import { amount, label, plural } from '../format.js';
import { read } from '../read.js';
import { scan } from '../scan.js';
import { showKey } from '../subject.js';
import { type Finding, fail, ok, warn } from './finding.js';

const MAX_EXAMPLES: number = 10;

export const KEYSPACE_CHECKS = ['keys', 'keys without a TTL', 'corrupt values'] as const;

export type KeyspaceFindings = Record<(typeof KEYSPACE_CHECKS)[number], Finding & { examples?: string[] }>;

class Suspects {
  count: number = 0;
  readonly #examples: Set<string> = new Set();

  add(example: string): void {
    if (this.#examples.has(example)) return;
    this.count++;
    if (this.#examples.size < MAX_EXAMPLES) this.#examples.add(example);
  }

  judge(ifNone: Finding, ifAny: Finding): Finding & { examples?: string[] } {
    return this.count === 0 ? ifNone : { ...ifAny, examples: [...this.#examples].sort() };
  }
}

/** With what `reset` needs to know, if it can clear the key. */
function describe(key: StoredKey): string {
  if (!isValueKey(key)) return quote(key.redisKey);
  return `${quote(key.redisKey)} (key ${showKey(decodeKey(key.id))}, name ${label(key.place.name)})`;
}

export async function keyspace(database: Database): Promise<KeyspaceFindings> {
  const partitions = await database.partitions();
  const [foreign, unseen, immortal, corrupt] = [new Suspects(), new Suspects(), new Suspects(), new Suspects()];
  let total = 0;
  for await (const page of scan(database, patternFor(database.head))) {
    const keys = page.flatMap((redisKey) => {
      if (redisKey === partitionsKey(database.head) || isSharedKey(database.head, redisKey)) return [];
      const key = parseStoredKey(database.head, redisKey);
      const inPartition = headOf(database.head, redisKey) !== database.head;
      if (isValueKey(key) && inPartition !== (partitions !== undefined)) unseen.add(quote(redisKey));
      if (!key) foreign.add(quote(redisKey.slice(0, 200)));
      return key ?? [];
    });
    for (const reading of await read(database, keys)) {
      const { key } = reading;
      const isCounter = isValueKey(key) && key.content === 'cell' && isBalance(key.place);
      const isLasting = isCounter || key.content === 'wallet' || key.content === 'packs';
      if (isValueKey(key)) total++;
      if (reading.corrupt) corrupt.add(`${describe(key)} ${describeCorrupt(reading.corrupt)}`);
      else if (reading.expiresAt === undefined && !isLasting) immortal.add(describe(key));
    }
  }
  const within = partitions ? `, in ${plural(partitions, 'partition')}` : '';
  const counted = `${amount(total)} under the prefix ${label(database.target.prefix)}${within}`;
  return {
    keys: unseen.judge(
      foreign.judge(
        total > 0 ? ok(counted) : warn(counted, await whatIsThere(database)),
        warn(
          `${counted}, and ${amount(foreign.count)} that Tallygate did not write`,
          'Give Tallygate a prefix that nothing else uses.',
        ),
      ),
      fail(
        `${counted}, of which ${amount(unseen.count)} stored ${partitions ? 'without partitions' : 'in partitions that are not on record'}`,
        'Limiters with and without partitions do not see the same counts. Give each layout a prefix of its own, and set the counters again.',
      ),
    ),
    'keys without a TTL': immortal.judge(
      ok('none, apart from counters'),
      warn(
        `${plural(immortal.count, 'key')} that should expire`,
        'Find what removed the TTL (SET, PERSIST or an import), then clear each with tallygate reset or UNLINK.',
      ),
    ),
    'corrupt values': corrupt.judge(
      ok('none'),
      fail(
        `${plural(corrupt.count, 'key')}, on which every decision fails`,
        'Find what wrote there, then run tallygate reset <key> --name <name>, and set a counter again.',
      ),
    ),
  };
}
