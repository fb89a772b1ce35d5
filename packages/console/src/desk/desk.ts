import {
  type Counter,
  type CounterLimit,
  counterOperation,
  definitionOf,
  type Engine,
  engineOf,
  invalid,
  type Key,
  keyHead,
  type Limit,
  type Limiter,
  type Operation,
  parseLimit,
  resolvePlans,
  type Tally,
} from '@tallygate/core';
import { recordsOf } from '../records/open.js';
import type { Records } from '../records/records.js';
import { Audit } from './audit.js';
import { Catalog, type Declared, type DeclaredLimit, type KnownLimit } from './catalog.js';
import type { Who } from './keys.js';

/** What `createConsole` and the command's `--config` are told of the app. */
export interface SupportConfig {
  limiter: Limiter;
  /** From `definePlans`, or plain limits with no key. */
  limits?: readonly DeclaredLimit[];
  counters?: readonly Counter[];
}

export function keyOf({ key, text }: Who): Key {
  if (key !== undefined) return key;
  throw invalid('key', text, 'is a digest, which cannot be turned back: give the whole key', 'INVALID_KEY');
}

/** One app's limiter with what it has declared, which is all that the console and the command work from. */
export class Desk {
  readonly limiter: Limiter;
  readonly engine: Engine;
  readonly catalog: Catalog;
  readonly records: Records;
  readonly audit: Audit;
  /** The start of every key. */
  readonly head: string;

  constructor({ limiter, limits, counters }: SupportConfig) {
    this.limiter = limiter;
    this.engine = engineOf(limiter);
    this.catalog = new Catalog(this.engine, limits, counters);
    this.records = recordsOf(this.engine);
    this.head = keyHead(this.engine.settings.prefix);
    this.audit = new Audit(this.records, this.head, this.engine.stores.runtime);
  }

  now(): number {
    return this.engine.stores.localNow();
  }

  /** Each under the key's own plan, anchor and zone. The app is asked for the account once. */
  async limitsFor(known: readonly KnownLimit[], who: Who): Promise<Limit[]> {
    return resolvePlans(known.map(({ limit }) => ({ ...limit, key: keyOf(who) })));
  }

  /** As the limiter's methods take it. */
  async entryFor(declared: Declared, who: Who): Promise<Limit | CounterLimit> {
    if ('counter' in declared) return { counter: declared.counter, key: keyOf(who) };
    return (await this.limitsFor([declared], who))[0] as Limit;
  }

  operationOf(entry: Limit | CounterLimit): Operation {
    if (!('counter' in entry)) return parseLimit(entry);
    return counterOperation(definitionOf(entry.counter, this.engine), entry.key, 0);
  }

  /** What the next call would meet, by the limiter's own rules. An outage throws, whatever `onStoreError` says. */
  async peek(entry: Limit | CounterLimit): Promise<Tally> {
    const request = { mode: 'peek', onStoreError: 'deny', fresh: true } as const;
    const { error, tallies } = await this.engine.decide([this.operationOf(entry)], request);
    if (error) throw error;
    return tallies[0] as Tally;
  }
}
