import {
  after,
  COUNTER_LIMIT_FIELDS,
  callback,
  checkFields,
  counterOperation,
  createOperation,
  definitionOf,
  type Engine,
  type Eventually,
  isAbsent,
  isPending,
  LIMIT_FIELDS,
  mapAll,
  type Operation,
  parseAllowance,
  parseCost,
  parsePolicy,
  policyOf,
} from '@tallygate/core';
import type { RouteCounter, RouteLimit } from './options.js';
import type { Call } from './request-state.js';

export const ROUTE_LIMIT_FIELDS: ReadonlySet<string> = new Set([...LIMIT_FIELDS, 'skip']);
const ROUTE_COUNTER_FIELDS: ReadonlySet<string> = new Set([...COUNTER_LIMIT_FIELDS, 'skip']);

type SharedKey<Request> = (call: Call<Request>) => unknown;

/** One limit of a middleware, checked at mount as far as it can be. */
export interface MountedLimit<Request> {
  /** The operation with stand-ins for what depends on the request. */
  readonly sample: Operation;
  /** Whether it has a `name` of its own, a `key` and a `cost`. */
  readonly hasName: boolean;
  readonly hasKey: boolean;
  readonly hasCost: boolean;
  /** Its options as they were given, and what makes an operation of their values. */
  readonly sources: Values;
  readonly skip: unknown;
  readonly build: Build;
  /** The request's operation, or nothing if it is skipped. */
  resolve(call: Call<Request>, sharedKey: SharedKey<Request>): Eventually<Operation | undefined>;
}

/** The fields that may be functions of the request, in order. */
type Values = [key: unknown, cost: unknown, limit: unknown, partition: unknown, timeZone: unknown, anchor: unknown];
type Build = (values: Values, engine: Engine | undefined) => Operation;

const STAND_INS: Values = ['key', 1, 1, 'key', 'UTC', 0];

function counterBuilder(entry: RouteCounter<never>): Build {
  checkFields('a counter in a decision', entry, ROUTE_COUNTER_FIELDS);
  return ([key, cost], engine) => counterOperation(definitionOf(entry.counter, engine), key, parseCost(cost));
}

function limitBuilder(entry: RouteLimit<never>, defaultName: string | undefined): Build {
  checkFields('a limit', entry, ROUTE_LIMIT_FIELDS);
  const fields = { ...entry, name: entry.name ?? defaultName } as Parameters<typeof parsePolicy>[0];
  const varies = typeof entry.timeZone === 'function' || typeof entry.anchor === 'function';
  const fixed = varies ? undefined : parsePolicy(fields);
  return ([key, cost, limit, partition, timeZone, anchor]) => {
    const policy = fixed ?? policyOf({ ...fields, timeZone, anchor } as typeof fields);
    // A partition function that yields nothing would quietly count the request somewhere else.
    const tag = typeof entry.partition === 'function' ? (partition ?? null) : partition;
    return createOperation(policy, key, tag, parseCost(cost), parseAllowance(limit), 0);
  };
}

export function read(source: unknown, { request, rest }: Call<unknown>): unknown {
  return typeof source === 'function' ? source(request, ...rest) : source;
}

export function mountLimit<Request>(
  entry: RouteLimit<Request> | RouteCounter<Request>,
  defaultName: string | undefined,
  engine: Engine | undefined,
): MountedLimit<Request> {
  const build =
    'counter' in Object(entry)
      ? counterBuilder(entry as RouteCounter<Request>)
      : limitBuilder(entry as RouteLimit<Request>, defaultName);
  const { key, cost = 1, limit, partition, timeZone, anchor } = entry as RouteLimit<Request>;
  const skip = callback('skip', entry.skip);
  const sources: Values = [key, cost, limit, partition, timeZone, anchor];
  const samples = sources.map((source, index) => (typeof source === 'function' ? STAND_INS[index] : source)) as Values;
  if (key === undefined) samples[0] = STAND_INS[0];
  const onlyKeyVaries = sources.slice(1).every((source) => typeof source !== 'function');

  function withKey(id: unknown, engine: Engine): Operation {
    return build([id, cost, limit, partition, timeZone, anchor], engine);
  }

  function evaluate(call: Call<Request>, sharedKey: SharedKey<Request>): Eventually<Operation> {
    const id = key === undefined ? sharedKey(call) : read(key, call);
    if (onlyKeyVaries)
      return isPending(id) ? after(id, (given) => withKey(given, call.engine)) : withKey(id, call.engine);
    const values = mapAll(
      sources.with(0, () => id),
      (source) => read(source, call),
    );
    return after(values, (given) => build(given as Values, call.engine));
  }

  return {
    sample: build(samples, engine),
    hasName: 'counter' in entry || !isAbsent(entry.name),
    hasKey: key !== undefined,
    hasCost: entry.cost !== undefined,
    sources,
    skip,
    build,
    resolve: skip
      ? (call, sharedKey) => after(read(skip, call), (skipped) => (skipped ? undefined : evaluate(call, sharedKey)))
      : evaluate,
  };
}
