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
  isPlanLimit,
  type Key,
  LIMIT_FIELDS,
  type Limit,
  mapAll,
  type Operation,
  type PlanLimit,
  parseAllowance,
  parseCost,
  parseLimit,
  parsePolicy,
  planSamples,
  policyOf,
  resolvePlan,
} from '@tallygate/core';
import type { RouteCounter, RouteEntry, RouteLimit, RoutePlanLimit } from './options.js';
import type { Call } from './request-state.js';

export const ROUTE_LIMIT_FIELDS: ReadonlySet<string> = new Set([...LIMIT_FIELDS, 'plans', 'skip']);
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
  readonly build: (values: Values, call: Call<Request>) => Eventually<Operation>;
  /** The request's operation, or nothing if it is skipped. */
  resolve(call: Call<Request>, sharedKey: SharedKey<Request>): Eventually<Operation | undefined>;
}

/** The fields that may be functions of the request, in order. */
type Values = [
  key: unknown,
  cost: unknown,
  limit: unknown,
  partition: unknown,
  timeZone: unknown,
  anchor: unknown,
  burst: unknown,
];

interface Builder {
  sample(values: Values, engine: Engine | undefined): Operation;
  build(values: Values, call: Call<unknown>): Eventually<Operation>;
}

const STAND_INS: Values = ['key', 1, 1, 'key', 'UTC', 0, 1];

function atOnce(sample: Builder['sample']): Builder {
  return { sample, build: (values, { engine }) => sample(values, engine) };
}

/** A function that yields nothing must not quietly count the request somewhere else, or at another cost. */
function required(source: unknown, value: unknown): unknown {
  return typeof source === 'function' ? (value ?? null) : value;
}

function counterBuilder(entry: RouteCounter<never>): Builder {
  checkFields('a counter in a decision', entry, ROUTE_COUNTER_FIELDS);
  return atOnce(([key, cost], engine) => counterOperation(definitionOf(entry.counter, engine), key, parseCost(cost)));
}

function limitBuilder(entry: RouteLimit<never>, defaultName: string | undefined): Builder {
  checkFields('a limit', entry, ROUTE_LIMIT_FIELDS);
  const fields = { ...entry, name: entry.name ?? defaultName } as Parameters<typeof parsePolicy>[0];
  const varies = [entry.timeZone, entry.anchor, entry.burst].some((source) => typeof source === 'function');
  const fixed = varies ? undefined : parsePolicy(fields);
  return atOnce(([key, cost, limit, partition, timeZone, anchor, burst]) => {
    const policy = fixed ?? policyOf({ ...fields, timeZone, anchor, burst: burst ?? undefined } as typeof fields);
    return createOperation(
      policy,
      key,
      required(entry.partition, partition),
      parseCost(cost),
      parseAllowance(limit),
      0,
    );
  });
}

function planBuilder({ skip: _, ...entry }: RoutePlanLimit<never>): Builder {
  checkFields('a limit', entry, ROUTE_LIMIT_FIELDS);
  const limitOf = ([key, cost, limit, partition, timeZone, anchor, burst]: Values): PlanLimit =>
    ({
      ...entry,
      key,
      cost: entry.cost === undefined ? undefined : required(entry.cost, cost),
      partition: required(entry.partition, partition),
      // Where one of these yields nothing, the plan's stands.
      ...{
        limit: limit ?? undefined,
        timeZone: timeZone ?? undefined,
        anchor: anchor ?? undefined,
        burst: burst ?? undefined,
      },
    }) as PlanLimit;
  const holdOf = ({ policy }: Operation): number => policy.holdMs || Number.MAX_VALUE;
  return {
    // The middleware renews by the shortest hold of any plan.
    sample: (values) =>
      planSamples(limitOf(values))
        .map((limit) => parseLimit(limit as Limit))
        .reduce((best, each) => (holdOf(each) < holdOf(best) ? each : best)),
    build: (values, { request, state }) =>
      after(resolvePlan(limitOf(values), values[0] as Key, request, state), parseLimit),
  };
}

function builderOf(entry: RouteEntry<never>, defaultName: string | undefined): Builder {
  if ('counter' in Object(entry)) return counterBuilder(entry as RouteCounter<never>);
  return isPlanLimit(entry) ? planBuilder(entry) : limitBuilder(entry as RouteLimit<never>, defaultName);
}

export function read(source: unknown, { request, rest }: Call<unknown>): unknown {
  return typeof source === 'function' ? source(request, ...rest) : source;
}

export function mountLimit<Request>(
  entry: RouteEntry<Request>,
  defaultName: string | undefined,
  engine: Engine | undefined,
): MountedLimit<Request> {
  const { sample, build } = builderOf(entry, defaultName);
  const { key, cost = 1, limit, partition, timeZone, anchor, burst } = entry as RouteLimit<Request>;
  const skip = callback('skip', entry.skip);
  const sources: Values = [key, cost, limit, partition, timeZone, anchor, burst];
  const samples = sources.map((source, index) => (typeof source === 'function' ? STAND_INS[index] : source)) as Values;
  if (key === undefined) samples[0] = STAND_INS[0];
  const onlyKeyVaries = sources.slice(1).every((source) => typeof source !== 'function');

  function withKey(id: unknown, call: Call<Request>): Eventually<Operation> {
    return build([id, cost, limit, partition, timeZone, anchor, burst], call);
  }

  function evaluate(call: Call<Request>, sharedKey: SharedKey<Request>): Eventually<Operation> {
    const id = key === undefined ? sharedKey(call) : read(key, call);
    if (onlyKeyVaries) return isPending(id) ? after(id, (given) => withKey(given, call)) : withKey(id, call);
    const values = mapAll(
      sources.with(0, () => id),
      (source) => read(source, call),
    );
    return after(values, (given) => build(given as Values, call));
  }

  return {
    sample: sample(samples, engine),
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
