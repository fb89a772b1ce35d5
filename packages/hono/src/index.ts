import {
  asError,
  followHandler,
  Guard,
  type GuardOptions,
  type Problem,
  refusalResponse,
  settleRequest,
  type Verdict,
  withHeaders,
} from '@tallygate/http';
// From the main entry point, so that a user's declarations can name the types that only it exports.
import type { Costs, Decision, RequestSettlement } from '@tallygate/main';
import type { Context, MiddlewareHandler, Next } from 'hono';
import type { StatusCode } from 'hono/utils/http-status';
import { hangUpSignal, hostOf, reader } from './reader.js';

export { ipKey } from '@tallygate/http';

declare module 'hono' {
  interface ContextVariableMap {
    /** The latest decision that Tallygate made for this request. */
    rateLimit?: Decision;
  }
}

type OnRefused<Ctx = Context> = (c: Ctx, decision: Decision) => Response | Promise<Response>;

/** The options of `rateLimit` and `quota`. */
export type RateLimitOptions<
  Ctx = Context,
  Window extends string = string,
  Size extends string = string,
> = GuardOptions<Ctx, OnRefused<Ctx>, [], Window, Size>;

function replaceResponse(c: Context, response: Response): void {
  if (c.finalized && response === c.res) return;
  // Hono would copy the old response's headers over the new one's.
  if (c.finalized) c.res = undefined;
  c.res = response;
}

/** The headers are set first, so that `onRefused` may change them, and an error handler keeps them. */
async function refuse(c: Context, problem: Problem, { headers, onRefused, decision }: Verdict): Promise<Response> {
  for (const [name, value] of headers) c.header(name, value);
  c.status(problem.status as StatusCode);
  const custom = decision && (await (onRefused as OnRefused | undefined)?.(c, decision));
  const response = refusalResponse(problem, custom);
  // Only a response that the context makes has the headers that earlier middleware set on it.
  return custom ? response : c.newResponse(response.body, response);
}

async function run(guard: Guard<Context>, c: Context, next: Next): Promise<void> {
  guard.supply(c);
  const verdict = await guard.check(c, undefined, undefined, guard.waits ? hangUpSignal(c) : undefined);
  const { decision, problem, followUp } = verdict;
  if (decision) c.set('rateLimit', decision);
  const proceed = async (): Promise<Response | undefined> => {
    await next();
    return c.finalized ? c.res : undefined;
  };
  const response = problem
    ? await refuse(c, problem, verdict)
    : await (followUp ? followHandler(followUp, c.req.raw, hostOf(c), hangUpSignal(c), proceed) : proceed());
  if (response) replaceResponse(c, withHeaders(c, response));
}

function middleware(guard: Guard<Context>): MiddlewareHandler {
  // Hono's error handler gets only what is an Error.
  return (c, next) => run(guard, c, next).catch((thrown) => Promise.reject(asError(thrown)));
}

/**
 * Limits every request that passes through it, and supplies defaults to the quotas behind it.
 *
 * @example
 * app.use(rateLimit({ limiter, name: 'api', limit: 100, window: '1m', key: (c) => c.req.header('x-api-key') }));
 */
export function rateLimit<Ctx extends Context = Context, Window extends string = string, Size extends string = string>(
  options: RateLimitOptions<Ctx, Window, Size>,
): MiddlewareHandler {
  return middleware(new Guard(reader, 'rateLimit', options));
}

/**
 * Limits one route. What it lacks, such as the limiter and the key, it takes from the `rateLimit` before it.
 *
 * @example
 * app.post('/coupons', quota({ name: 'coupons', limit: 3, window: 'day' }), (c) => c.json({ claimed: true }));
 */
export function quota<Ctx extends Context = Context, Window extends string = string, Size extends string = string>(
  options: RateLimitOptions<Ctx, Window, Size>,
): MiddlewareHandler {
  return middleware(new Guard(reader, 'quota', options));
}

/**
 * Replaces the estimates of every reservation that this request made, and does nothing if it made none.
 * `costs` is a list in the order of the limits, an object by name, or one amount if their estimates are equal.
 *
 * @example
 * await settle(c, { tokens: answer.tokens });
 */
export function settle(c: Context, costs?: Costs): Promise<RequestSettlement> {
  return settleRequest(c, costs);
}
