import type { Context, Middleware, Next } from 'koa';
import type { Adapter } from '../../core/src/http/adapter.js';
import type { Role } from '../../core/src/http/config.js';
import { decorateHandler, type HandlerDecorator } from '../../core/src/http/decorator.js';
import { Guard } from '../../core/src/http/guard.js';
import type { GuardOptions } from '../../core/src/http/options.js';
import { finishVisit } from '../../core/src/http/visit.js';
import type { Decision } from '../../core/src/model/decision.js';

export { ipKey } from '../../core/src/http/address.js';

declare module 'koa' {
  interface DefaultState {
    /** The latest decision that Tallygate made for this request. */
    rateLimit?: Decision;
  }
}

type OnRefused = (ctx: Context, decision: Decision) => unknown;

/** The options of `rateLimit`, `quota` and `@Quota`. */
export type RateLimitOptions = GuardOptions<Context, OnRefused>;

const OUR_HEADERS: RegExp = /^(x-)?ratelimit|^retry-after$/;

/** Koa's error handler drops every header but those on the error. */
function keepHeadersOnError(ctx: Context): void {
  const { onerror } = ctx;
  ctx.onerror = (error: Error & { headers?: object }): void => {
    if (error instanceof Object) {
      const ours = Object.entries(ctx.res.getHeaders()).filter(([name]) => OUR_HEADERS.test(name));
      Reflect.set(error, 'headers', { ...error.headers, ...Object.fromEntries(ours) });
    }
    onerror.call(ctx, error);
  };
}

const adapter: Adapter<Context, Context> = {
  users: (ctx) => [ctx.state.user],
  address: (ctx) => ctx.ip,
  trustsEveryProxy: ({ app }) => app.proxy && !app.maxIpsCount,
  expose(ctx, decision) {
    if (!ctx.state.rateLimit) keepHeadersOnError(ctx);
    ctx.state.rateLimit = decision;
  },
  raw: (ctx) => ctx.res,
  setHeader: (ctx, name, value) => ctx.res.setHeader(name, value),
  setStatus(ctx, status) {
    ctx.status = status;
  },
  send(ctx, body) {
    ctx.body = body;
  },
  refuse: (onRefused: OnRefused, ctx, _ctx, decision) => onRefused(ctx, decision),
};

/** Koa never ends the response of a client that has hung up, so the handler's outcome is told from here. */
async function run(guard: Guard<Context, Context>, ctx: Context, proceed: () => unknown): Promise<unknown> {
  if (!(await guard.check(ctx, ctx))) return undefined;
  try {
    const result = await proceed();
    if (!ctx.writable) finishVisit(ctx, ctx.status);
    return result;
  } catch (error) {
    if (!ctx.writable) finishVisit(ctx, Object(error).status ?? 500);
    throw error;
  }
}

function middleware(role: Role, options: RateLimitOptions): Middleware {
  const guard = new Guard(adapter, role, options);
  return (ctx: Context, next: Next) => run(guard, ctx, next);
}

/** Limits every request that passes through it, and supplies defaults to the quotas behind it. */
export function rateLimit(options: RateLimitOptions): Middleware {
  return middleware('rateLimit', options);
}

/** Limits one route. What it lacks, such as the limiter and the key, it takes from the `rateLimit` before it. */
export function quota(options: RateLimitOptions): Middleware {
  return middleware('quota', options);
}

/** `quota`, as a decorator for a handler method. */
export function Quota(options: RateLimitOptions): HandlerDecorator {
  const guard = new Guard(adapter, 'quota', options);
  return decorateHandler((proceed, ctx: Context) => run(guard, ctx, proceed));
}
