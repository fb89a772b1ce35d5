import { messageOf } from '@tallygate/core';
import type { Database, Server } from './database.js';
import { amount } from './format.js';
import { fieldsOf, isForbidden } from './server.js';

/** How many keys one SCAN looks at, which holds Redis for about a millisecond. */
const PAGE: number = 1000;
const LONG_AFTER_MS: number = 1000;
const LONG_AFTER_KEYS: number = 100_000;

/** Says on standard error how far a long scan is: in place on a terminal, and in a line now and then elsewhere. */
class Progress {
  readonly #total: number;
  #seen: number = 0;
  #dueAt: number = performance.now() + LONG_AFTER_MS;
  #shown: boolean = false;

  constructor(total: number) {
    this.#total = total;
  }

  advance(): void {
    this.#seen += PAGE;
    if (performance.now() < this.#dueAt && (this.#shown || this.#seen < LONG_AFTER_KEYS)) return;
    const { isTTY } = process.stderr;
    const count = this.#total
      ? `${amount(Math.min(this.#seen, this.#total))} of ${amount(this.#total)}`
      : amount(this.#seen);
    process.stderr.write(`${isTTY ? '\r' : ''}Scanning: about ${count} keys${isTTY ? '' : '\n'}`);
    this.#dueAt = performance.now() + (isTTY ? 100 : 5000);
    this.#shown = true;
  }

  clear(): void {
    if (this.#shown && process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }
}

async function* pagesOf(server: Server, pattern: string, maxPages: number): AsyncGenerator<string[]> {
  let cursor = '0';
  let pages = 0;
  do {
    const reply = await server.send<[string, string[]]>('SCAN', cursor, 'MATCH', pattern, 'COUNT', String(PAGE));
    cursor = reply[0];
    yield reply[1];
  } while (cursor !== '0' && ++pages < maxPages);
}

/** The matching keys of every server, a page at a time. A key may come twice. */
export async function* scan({ servers }: Database, pattern: string): AsyncGenerator<string[]> {
  // The total only adorns the progress line, so a server may keep it to itself.
  const sizes = await Promise.all(servers.map((server) => server.send<number>('DBSIZE').catch(() => Number.NaN)));
  const progress = new Progress(sizes.reduce((sum, size) => sum + size));
  try {
    for (const server of servers) {
      for await (const page of pagesOf(server, pattern, Infinity)) {
        progress.advance();
        yield page;
      }
    }
  } finally {
    progress.clear();
  }
}

/** The matching keys among the first few thousand of each server. */
export async function sample({ servers }: Database, pattern: string): Promise<string[]> {
  const keys: string[] = [];
  for (const server of servers) for await (const page of pagesOf(server, pattern, 5)) keys.push(...page);
  return keys;
}

/** For a command that can do without a scan, which a proxy or an ACL may forbid. */
export function unlessScanIsForbidden<Result>(scanning: Promise<Result>): Promise<Result | undefined> {
  return scanning.catch((error: unknown) => {
    if (isForbidden(error) && messageOf(error).startsWith('SCAN failed')) return undefined;
    throw error;
  });
}

/** The members of a sorted set with their scores, lowest first. Every support user may run ZSCAN. */
export async function scoresIn(database: Database, key: string): Promise<[member: string, score: number][]> {
  const scores = new Map<string, number>();
  let cursor = '0';
  do {
    const reply = await database.send<[string, string[]]>(key, 'ZSCAN', key, cursor, 'COUNT', '500');
    cursor = reply[0];
    for (const [member, score] of Object.entries(fieldsOf(reply[1]))) scores.set(member, Number(score));
  } while (cursor !== '0');
  return [...scores].sort(([, a], [, b]) => a - b);
}
