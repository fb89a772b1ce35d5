import {
  asError,
  decorateHandler,
  enforce,
  Guard,
  type GuardOptions,
  type HandlerDecorator,
  settleRequest,
  stateOf,
  statusOfThrown,
  whenClosed,
} from '@tallygate/http';
// From the main entry point, so that a user's declarations can name the types that only it exports.
import type { Costs, Decision, RequestSettlement } from '@tallygate/main';
import type { Context, Middleware, Next } from 'koa';
import { adapter } from './adapter.js';

export { ipKey } from '@tallygate/http';

declare module 'koa' {
  interface DefaultState {
    /** The latest decision that Tallygate made for this request. */
    rateLimit?: Decision;
  }
}

/** The options of `rateLimit`, `quota` and `@Quota`. */
export type RateLimitOptions<
  Ctx = Context,
  Window extends string = string,
  Size extends string = string,
> = GuardOptions<Ctx, (ctx: Context, decision: Decision) => unknown, [], Window, Size>;

/**
 * Koa never ends the response of a client that hangs up, so the outcome is told from here. It waits a turn, in which
 * outer middleware, such as an error handler, may give another answer than `assumed`.
 */
function tellOutcome(ctx: Context, assumed: number): void {
  const { checks } = stateOf(ctx);
  if (!checks.some(({ followUp }) => followUp)) return;
  const { status, body } = ctx;
  const tell = (): void => {
    const outcome = ctx.status === status && ctx.body === body ? assumed : ctx.status;
    for (const { followUp } of checks) followUp?.finish(outcome);
  };
  whenClosed(ctx.res, () => setImmediate(tell));
}

async function run(guard: Guard<Context>, ctx: Context, proceed: () => unknown): Promise<unknown> {
  try {
    const result = (await enforce(adapter, guard, ctx, ctx)) ? await proceed() : undefined;
    // With `respond` off, the handler ends the response itself.
    if (ctx.respond !== false) tellOutcome(ctx, ctx.status);
    return result;
  } catch (thrown) {
    tellOutcome(ctx, statusOfThrown(thrown));
    throw asError(thrown);
  }
}

/**
 * Limits every request that passes through it, and supplies defaults to the quotas behind it.
 *
 * @example
 * app.use(rateLimit({ limiter, name: 'api', limit: 100, window: '1m' }));
 */
export function rateLimit<Ctx extends Context = Context, Window extends string = string, Size extends string = string>(
  options: RateLimitOptions<Ctx, Window, Size>,
): Middleware {
  const guard = new Guard(adapter, 'rateLimit', options);
  return (ctx: Context, next: Next) => {
    guard.supply(ctx);
    return run(guard, ctx, next);
  };
}

/**
 * Limits one route. What it lacks, such as the limiter and the key, it takes from the `rateLimit` before it.
 *
 * @example
 * router.post('/coupons', quota({ name: 'coupons', limit: 3, window: 'day' }), claim);
 */
export function quota<Ctx extends Context = Context, Window extends string = string, Size extends string = string>(
  options: RateLimitOptions<Ctx, Window, Size>,
): Middleware {
  const guard = new Guard(adapter, 'quota', options);
  return (ctx: Context, next: Next) => run(guard, ctx, next);
}

/**
 * `quota`, as a decorator for a handler method.
 *
 * @example
 * ```ts
 * class Coupons {
 *   @Quota({ name: 'coupons', limit: 3, window: 'day' })
 *   claim(ctx: Context) {}
 * }
 * ```
 */
export function Quota<Ctx extends Context = Context, Window extends string = string, Size extends string = string>(
  options: RateLimitOptions<Ctx, Window, Size>,
): HandlerDecorator {
  const guard = new Guard(adapter, 'quota', options);
  return decorateHandler((proceed, ctx: Context) => run(guard, ctx, proceed));
}

/**
 * Replaces the estimates of every reservation that this request made, and does nothing if it made none.
 * `costs` is a list in the order of the limits, an object by name, or one amount if their estimates are equal.
 *
 * @example
 * await settle(ctx, { tokens: answer.tokens });
 */
export function settle(ctx: Pick<Context, 'state' | 'res'>, costs?: Costs): Promise<RequestSettlement> {
  return settleRequest(ctx, costs);
}
