import { invalid } from '../base/errors.js';
import { discreet } from '../base/privacy.js';
import { parseLabel } from '../definitions/books.js';
import {
  type Bounds,
  type CounterBounds,
  type CounterDefinition,
  type CounterOptions,
  checkShardable,
  parseBounds,
  parseCounter,
} from '../definitions/counter.js';
import { encodeKey, type Key } from '../input/key.js';
import { type Amount, checkFields, flag, MAX, wholeNumber } from '../input/values.js';
import type { SpendJob, Untimed } from '../jobs/job.js';
import { createOperation, type Operation, parseCost } from '../jobs/operation.js';
import type { JournalVerb, Outcome } from '../jobs/outcome.js';
import type { PlainReader } from '../jobs/plain-charge.js';
import { isMissing, type Tally } from '../jobs/tally.js';
import type {
  ChargeOptions,
  Counter,
  CounterLimit,
  CounterReading,
  CounterResult,
  TransferResult,
} from './counter-types.js';
import type { Engine } from './engine.js';
import type { CounterEvent } from './events.js';
import { mismatch, recordFor } from './idempotency.js';
import { newTicket } from './reservation.js';

export const COUNTER_LIMIT_FIELDS: ReadonlySet<string> = new Set<keyof CounterLimit>(['counter', 'key', 'cost']);
const ADD_FIELDS: ReadonlySet<string> = new Set(['policy', 'lower', 'upper', 'idempotencyKey', 'label']);
const SET_FIELDS: ReadonlySet<string> = new Set(['ifAbsent', 'includesHeld']);
const TRANSFER_FIELDS: ReadonlySet<string> = new Set(['idempotencyKey', 'label']);
const MAX_READ: number = 1000;
const DEFINITION: unique symbol = Symbol.for('tallygate.counter');

type OwnedDefinition = CounterDefinition & { readonly engine: Engine };

/** Without `engine`, any limiter's counter will do. */
export function definitionOf(counter: unknown, engine: Engine | undefined): CounterDefinition {
  const definition = (counter as { [DEFINITION]?: OwnedDefinition } | undefined)?.[DEFINITION];
  if (!definition) throw invalid('counter', counter, 'is not valid: give what limiter.counter() returned');
  if (!engine || definition.engine === engine) return definition;
  throw invalid('counter', definition.policy.name, 'belongs to another limiter: pass the limiter that made it');
}

export function counterOperation(
  definition: CounterDefinition,
  key: unknown,
  cost: number,
  bounds: Bounds = definition,
): Operation {
  return createOperation(definition.policy, key, definition.partition, cost, bounds.upper, bounds.lower);
}

function resultOfAdd({ status, tallies, replay }: Outcome): CounterResult {
  if (replay) return { ok: true, value: replay.value, applied: 0 - replay.applied, replayed: true };
  const tally = tallies[0] as Tally;
  if (status === 'ok') return { ok: true, value: tally.value, applied: 0 - tally.applied };
  return { ok: false, value: tally.value, applied: 0, reason: isMissing(tally) ? 'missing' : 'exhausted' };
}

function resultOfTransfer({ status, tallies }: Outcome): TransferResult {
  if (status === 'replayed') return { ok: true, replayed: true };
  return status === 'ok' ? { ok: true } : { ok: false, reason: tallies.some(isMissing) ? 'missing' : 'exhausted' };
}

export function createCounter(engine: Engine, options: CounterOptions): Counter {
  const definition: OwnedDefinition = { ...parseCounter(options), engine };
  const { name, shards } = definition.policy;

  const plainReader: PlainReader<CounterResult> = {
    admit: ({ cost }, { value }) => ({ ok: true, value, applied: 0 - cost }),
    read: (_, outcome) => resultOfAdd(outcome),
    recover(_, error) {
      engine.stores.report(error, []);
      throw error;
    },
  };

  function announce(method: CounterEvent['method'], status: CounterEvent['status']): void {
    if (engine.events.listeners.counter.length > 0) engine.events.emit('counter', { name, method, status });
  }

  function run<Result>(
    method: CounterEvent['method'],
    job: Untimed,
    read: (outcome: Outcome) => Result,
  ): Promise<Result> {
    const failed = (): void => announce(method, 'error');
    const finish = (outcome: Outcome): Result => {
      engine.stores
        .insightsFor(job.operations)
        ?.note(job.operations, method === 'add' && !outcome.replay ? outcome.tallies : []);
      if (outcome.status !== 'mismatch') return read(outcome);
      failed();
      throw mismatch();
    };
    return engine.stores.runAs(job, finish, failed);
  }

  function add(key: Key, amount: Amount, options: (CounterBounds & ChargeOptions) | undefined): Promise<CounterResult> {
    if (options !== undefined) checkFields('add', options, ADD_FIELDS);
    const bounds = options ? parseBounds(options, definition) : definition;
    if (options && shards > 1)
      checkShardable(options, bounds.clamp ? ['lower', 'upper', 'idempotencyKey'] : ['lower', 'upper']);
    const delta = wholeNumber('delta', amount, -MAX, MAX, 'INVALID_AMOUNT');
    const operation = counterOperation(definition, key, 0 - delta, bounds);
    const plain = options || bounds.clamp ? undefined : engine.stores.chargePlain(operation, plainReader);
    if (plain) return Promise.resolve(plain);
    return run('add', jobFor(bounds.clamp ? 'clamp' : 'charge', 'add', [operation], options), (outcome) => {
      const result = resultOfAdd(outcome);
      announce('add', result.reason ?? (result.replayed ? 'replayed' : result.applied === delta ? 'ok' : 'clamped'));
      return result;
    });
  }

  function jobFor(
    verb: SpendJob['verb'],
    as: JournalVerb,
    operations: readonly Operation[],
    options: ChargeOptions | undefined,
  ): SpendJob {
    const record = recordFor(operations, options?.idempotencyKey, engine.settings.idempotencyTtlMs);
    return {
      verb,
      as,
      operations,
      now: undefined,
      record,
      ticket: record && newTicket(engine.stores.runtime),
      label: parseLabel(options?.label),
    };
  }

  const counter: Counter = {
    name,

    // Not `async`, which would add two turns of the microtask queue to every call.
    add(key, amount, options) {
      try {
        return add(key, amount, options);
      } catch (error) {
        return Promise.reject(error);
      }
    },

    async get(key) {
      const operations = [counterOperation(definition, key, 0)];
      const value = await run('get', { verb: 'peek', operations }, ({ tallies }) => (tallies[0] as Tally).value);
      announce('get', 'ok');
      return value;
    },

    async read(keys) {
      if (!Array.isArray(keys) || keys.length > MAX_READ)
        throw invalid('keys', discreet(keys), `is not valid: give a list of up to ${MAX_READ} keys`);
      const readingOf = ({ tallies }: Outcome): CounterReading => {
        const { value, held = 0, found } = tallies[0] as Tally;
        return { value, held, exists: found };
      };
      const operations = Array.from(keys, (key) => counterOperation(definition, key, 0));
      const outcomes = Promise.all(operations.map((each) => engine.stores.run({ verb: 'peek', operations: [each] })));
      const all = await outcomes.catch((error: unknown) => {
        announce('read', 'error');
        throw error;
      });
      announce('read', 'ok');
      return all.map(readingOf);
    },

    async transfer(from, to, given, options = {}) {
      checkFields('transfer', options, TRANSFER_FIELDS);
      if (shards > 1)
        throw invalid('transfer on', name, 'cannot be kept exact across shards: use a counter without them');
      const amount = parseCost(given, 'amount');
      const operations = [counterOperation(definition, from, amount), counterOperation(definition, to, 0 - amount)];
      if (encodeKey(from) === encodeKey(to))
        throw invalid('to', to, 'is the same key as from: give another', 'INVALID_KEY');
      const result = await run('transfer', jobFor('charge', 'transfer', operations, options), resultOfTransfer);
      announce('transfer', result.reason ?? (result.replayed ? 'replayed' : 'ok'));
      return result;
    },

    async set(key, amount, overrides = {}) {
      checkFields('set', overrides, SET_FIELDS);
      const { lower, upper } = definition;
      const value = wholeNumber('value', amount, Math.max(lower, -MAX), Math.min(upper, MAX), 'INVALID_AMOUNT');
      const includesHeld = overrides.includesHeld === undefined || flag('includesHeld', overrides.includesHeld);
      const verb = flag('ifAbsent', overrides.ifAbsent) ? 'create' : 'set';
      const result = await run(
        'set',
        { verb, as: 'set', includesHeld, operations: [counterOperation(definition, key, value)] },
        ({ status, tallies }): CounterResult =>
          status === 'ok'
            ? { ok: true, value: (tallies[0] as Tally).value, applied: value }
            : { ok: false, value: (tallies[0] as Tally).value, applied: 0, reason: 'exists' },
      );
      announce('set', result.reason ?? 'ok');
      return result;
    },

    async reset(key) {
      await run('reset', { verb: 'reset', operations: [counterOperation(definition, key, 0)] }, () => undefined);
      announce('reset', 'ok');
    },
  };
  return Object.defineProperty(counter, DEFINITION, { value: definition });
}
