import { invalid, TallygateError } from '@tallygate/core';
import {
  engineIn,
  followHandler,
  Guard,
  type GuardOptions,
  type RequestReader,
  refusalResponse,
  settleRequest,
  shareState,
  stateOf,
  withHeaders,
} from '@tallygate/http';
// From the main entry point, so that a user's declarations can name the types that only it exports.
import type { Costs, Decision, RequestSettlement } from '@tallygate/main';
import { cannotFollowRoute, goOnToRoute, isNextMiddleware } from './next.js';

export { ipKey } from '@tallygate/http';

/** A handler's first argument: a request, or an event that has one, as in SvelteKit and Astro. */
type Incoming = Request | { request: Request };

type OnRefused<Input> = (request: Input, decision: Decision) => Response | Promise<Response>;

/** The options of `withRateLimit` and `withQuota`. `key` and its like get all of the handler's arguments. */
export type RateLimitOptions<
  Input = Request,
  Rest extends unknown[] = unknown[],
  Window extends string = string,
  Size extends string = string,
> = GuardOptions<Input, OnRefused<Input>, Rest, Window, Size>;

type Handler<Input, Rest extends unknown[], Result> = (request: Input, ...rest: Rest) => Result | Promise<Result>;
type Limited<Input, Rest extends unknown[], Result> = (request: Input, ...rest: Rest) => Promise<Result | Response>;

function isRequest(value: unknown): value is Request {
  return typeof (value as Request | undefined)?.headers?.get === 'function';
}

function requestOf(input: Incoming): Request {
  // The input comes first, since Next.js gives its middleware a Request whose `request` throws.
  if (isRequest(input)) return input;
  if (isRequest(input?.request)) return input.request;
  throw invalid("the handler's first argument", input, 'is no web Request: use the entry point of your framework');
}

function needsKey(): never {
  throw new TallygateError(
    'INVALID_OPTION',
    "key is missing, and a Request has no user or address to take its place: give key, a function of the handler's arguments",
  );
}

const reader: RequestReader<Incoming> = {
  users: () => [],
  address: needsKey,
  describe: (input) => ({
    peer: undefined,
    trusts: 'none',
    proxyAdvice: 'give key',
    holders: {},
    header: (name) => requestOf(input).headers.get(name),
  }),
};

function wrap<Input extends Incoming, Rest extends unknown[], Result>(
  guard: Guard<Incoming>,
  handler: Handler<Input, Rest, Result>,
): Limited<Input, Rest, Result> {
  if (typeof handler !== 'function')
    throw invalid('handler', handler, 'is not valid: give the options, then a function');
  const { defaults, limits, holdMs, followsUp } = guard.config;
  // A quota with no limiter has a `withRateLimit` around it, whose key it may take too.
  const standsAlone = engineIn(defaults);
  if (standsAlone && defaults.key === undefined && !limits.every(({ hasKey }) => hasKey)) needsKey();

  return async function (this: unknown, input, ...rest) {
    const request = requestOf(input);
    const beforeRoute = isNextMiddleware(rest[0]);
    if (beforeRoute && followsUp) throw cannotFollowRoute();
    if (request !== input) shareState(request, input);
    // Some servers abort only a signal that was read before the client left.
    const signal = holdMs < Infinity || guard.waits ? request.signal : undefined;
    guard.supply(input, rest);
    const { decision, problem, onRefused, followUp } = await guard.check(
      input,
      rest,
      undefined,
      guard.waits ? signal : undefined,
    );
    const proceed = (): Result | Promise<Result> => handler.call(this, input, ...rest);
    const response = problem
      ? refusalResponse(problem, decision && (await (onRefused as OnRefused<Input> | undefined)?.(input, decision)))
      : await (followUp
          ? followHandler(followUp, request, Object(rest[0]), signal ?? request.signal, proceed)
          : proceed());
    return withHeaders(request, beforeRoute ? (response ?? goOnToRoute()) : response);
  };
}

/**
 * Limits a whole app's handler, and supplies defaults to the `withQuota` handlers that it passes the request to.
 *
 * @example
 * const key = (request: Request) => request.headers.get('x-api-key');
 * Deno.serve(withRateLimit({ limiter, name: 'api', limit: 100, window: '1m', key }, route));
 */
export function withRateLimit<
  Input extends Incoming = Request,
  Rest extends unknown[] = [],
  // biome-ignore lint/suspicious/noConfusingVoidType: Next.js middleware may have no return statement.
  Result extends Response | undefined | void = Response,
  Window extends string = string,
  Size extends string = string,
>(
  options: RateLimitOptions<Input, Rest, Window, Size>,
  handler: Handler<Input, Rest, Result>,
): Limited<Input, Rest, Result> {
  return wrap(new Guard(reader, 'rateLimit', options), handler);
}

/**
 * Limits one handler that takes a `Request` and returns a `Response`.
 *
 * @example
 * export const POST = withQuota({ limiter, name: 'chat', limit: 20, window: '1m', key: userOf }, async () => new Response('ok'));
 */
export function withQuota<
  Input extends Incoming = Request,
  Rest extends unknown[] = [],
  Result extends Response | undefined = Response,
  Window extends string = string,
  Size extends string = string,
>(
  options: RateLimitOptions<Input, Rest, Window, Size>,
  handler: Handler<Input, Rest, Result>,
): Limited<Input, Rest, Result> {
  return wrap(new Guard(reader, 'quota', options), handler);
}

/**
 * The latest decision that Tallygate made for a request.
 *
 * @example
 * const left = decisionOf(request)?.limits[0]?.remaining;
 */
export function decisionOf(request: Incoming): Decision | undefined {
  return stateOf(requestOf(request)).checks.at(-1)?.charge.decision;
}

/**
 * Replaces the estimates of every reservation that this request made, and does nothing if it made none.
 * `costs` is a list in the order of the limits, an object by name, or one amount if their estimates are equal.
 *
 * @example
 * await settle(request, { tokens: answer.tokens });
 */
export function settle(request: Incoming, costs?: Costs): Promise<RequestSettlement> {
  return settleRequest(request, costs);
}
