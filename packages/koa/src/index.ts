import type { Context, Middleware, Next } from 'koa';
import { decorateHandler, type HandlerDecorator } from '../../core/src/http/decorator.js';
import { asError, Guard } from '../../core/src/http/guard.js';
import type { GuardOptions } from '../../core/src/http/options.js';
import { visitOf } from '../../core/src/http/visit.js';
import type { Decision } from '../../core/src/model/decision.js';
import { adapter, type OnRefused } from './adapter.js';

export { ipKey } from '../../core/src/http/address.js';

declare module 'koa' {
  interface DefaultState {
    /** The latest decision that Tallygate made for this request. */
    rateLimit?: Decision;
  }
}

/** The options of `rateLimit`, `quota` and `@Quota`. */
export type RateLimitOptions<Ctx = Context> = GuardOptions<Ctx, OnRefused>;

/** Koa never ends the response of a client that hangs up, so the handler's outcome is told from here. */
function tellOutcome(ctx: Context, status: number): void {
  for (const finish of visitOf(ctx).finishes) {
    if (ctx.writable) ctx.res.once('close', () => finish(status));
    else finish(status);
  }
}

async function run(guard: Guard<Context, Context>, ctx: Context, proceed: () => unknown): Promise<unknown> {
  try {
    const result = (await guard.check(ctx, ctx)) ? await proceed() : undefined;
    // With `respond` off, the handler ends the response itself.
    if (ctx.respond !== false) tellOutcome(ctx, ctx.status);
    return result;
  } catch (thrown) {
    const error: Error & { status?: number; statusCode?: number } = asError(thrown);
    tellOutcome(ctx, error.status ?? error.statusCode ?? 500);
    throw error;
  }
}

/** Limits every request that passes through it, and supplies defaults to the quotas behind it. */
export function rateLimit<Ctx extends Context = Context>(options: RateLimitOptions<Ctx>): Middleware {
  const guard = new Guard(adapter, 'rateLimit', options as RateLimitOptions);
  return (ctx: Context, next: Next) => {
    guard.supply(ctx);
    return run(guard, ctx, next);
  };
}

/** Limits one route. What it lacks, such as the limiter and the key, it takes from the `rateLimit` before it. */
export function quota<Ctx extends Context = Context>(options: RateLimitOptions<Ctx>): Middleware {
  const guard = new Guard(adapter, 'quota', options as RateLimitOptions);
  return (ctx: Context, next: Next) => run(guard, ctx, next);
}

/** `quota`, as a decorator for a handler method. */
export function Quota<Ctx extends Context = Context>(options: RateLimitOptions<Ctx>): HandlerDecorator {
  const guard = new Guard(adapter, 'quota', options as RateLimitOptions);
  return decorateHandler((proceed, ctx: Context) => run(guard, ctx, proceed));
}
