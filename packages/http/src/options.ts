import type { Amount, Counter, Duration, Key, Limit, Limiter, OnStoreError, PlanTable } from '@tallygate/core';
import type { HeaderFormat } from './headers.js';

/** `Rest` is what a callback gets after the request, such as the other arguments of a fetch handler. */
type Callback<Request, Rest extends unknown[], Value> = (request: Request, ...rest: Rest) => Value | PromiseLike<Value>;

/** A value, or a function of the request that gives one. */
type PerRequest<Request, Rest extends unknown[], Value> = Value | Callback<Request, Rest, Value | null | undefined>;

interface Payer<Request, Rest extends unknown[]> {
  /** Who pays. Default: the signed-in user's `id` or `sub`, or else the client address. */
  key?: PerRequest<Request, Rest, Key>;
  /** Default 1. */
  cost?: PerRequest<Request, Rest, Amount>;
  /** Leaves the request out when it returns true. */
  skip?: Callback<Request, Rest, unknown>;
}

/** A limit in a middleware's `limits`. Some of its fields may depend on the request. */
export interface RouteLimit<
  Request,
  Rest extends unknown[] = [],
  Window extends string = string,
  Size extends string = string,
> extends Payer<Request, Rest>,
    Omit<Limit<Window, Size>, 'name' | 'limit' | 'key' | 'cost' | 'partition' | 'timeZone' | 'anchor' | 'burst'> {
  /** Limits with the same name, window and key share usage. Only a `rateLimit` with no `limiter` may leave it out. */
  name?: string;
  /** 0 refuses every positive cost, and `Infinity` refuses none. */
  limit: Limit<Window, Size>['limit'] | Callback<Request, Rest, Amount | null | undefined>;
  /** The Cluster hash tag, in place of the key. */
  partition?: PerRequest<Request, Rest, Key>;
  /** The IANA zone of a calendar window. Default UTC. */
  timeZone?: PerRequest<Request, Rest, string> | null;
  /** The instant that calendar periods count from. */
  anchor?: PerRequest<Request, Rest, Date | number | string> | null;
  /** How many tokens a token bucket holds. Default `limit`. */
  burst?: PerRequest<Request, Rest, Amount>;
}

/** A limit from `definePlans` in a middleware's `limits`. A field that is put beside it wins over the plan's. */
export interface RoutePlanLimit<Request, Rest extends unknown[] = []> extends Partial<RouteLimit<Request, Rest>> {
  plans: PlanTable;
}

/** A counter in a middleware's `limits`, to take the request's cost from. */
export interface RouteCounter<Request, Rest extends unknown[] = []> extends Payer<Request, Rest> {
  counter: Counter;
}

export type RouteEntry<Request, Rest extends unknown[] = []> =
  RouteLimit<Request, Rest> | RoutePlanLimit<Request, Rest> | RouteCounter<Request, Rest>;

/** The options of `rateLimit`, `quota` and `@Quota`: one limit's fields or `limits`, and how to answer. */
export interface GuardOptions<
  Request,
  OnRefused,
  Rest extends unknown[] = [],
  Window extends string = string,
  Size extends string = string,
> extends Partial<RouteLimit<Request, Rest, Window, Size>> {
  /** What a limit from `definePlans` brings. */
  plans?: PlanTable;
  /** A counter, in place of one limit's fields. */
  counter?: Counter;
  /** Several limits and counters, charged all together or not at all. */
  limits?: readonly (
    | RouteLimit<Request, Rest, Window, Size>
    | RoutePlanLimit<Request, Rest>
    | RouteCounter<Request, Rest>
  )[];
  /** Default: that of the `rateLimit` before it. A `rateLimit` that finds none counts in memory of its own. */
  limiter?: Limiter;
  /** Default `'draft-10'`. */
  headers?: HeaderFormat | readonly HeaderFormat[] | false;
  /** Sends the response to a refusal, in place of the problem body. The status (429) and headers are already set. */
  onRefused?: OnRefused;
  /** The same for the 503 that is sent when the store fails and `onStoreError` is `'deny'`. */
  onUnavailable?: OnRefused;
  /** Overrides the limiter's. */
  onStoreError?: OnStoreError;
  /** Gives the charge back when it returns true for the status that the handler answered with. */
  refundIf?: (status: number, request: Request) => unknown;
  /** Requests with the same key are charged once. A request that yields none is charged as usual. */
  idempotencyKey?: Callback<Request, Rest, Key | null | undefined>;
  /** Text of up to 128 bytes that names the request's charge in a journal. */
  label?: Callback<Request, Rest, string | null | undefined>;
  /** `'reject'` (the default) answers a repeated key with 409. `'pass'` runs the handler, uncharged. */
  onReplay?: 'reject' | 'pass';
  /** How many leading bits of an IPv6 address make one client. Default 56. */
  ipv6Prefix?: Amount;
  /** How long a request may wait for room before it is refused. A client that hangs up meanwhile is not charged. */
  maxWait?: Duration;
  /** Default true: holds and slots last while the response is open. False frees a slot after `hold`; an estimate stands. */
  renew?: boolean;
  /** Gets a promise that resolves once the request's refund, slots and estimates are stored, for a serverless host. */
  waitUntil?: (promise: Promise<void>, request: Request) => unknown;
}
