import type { NextFunction, Request, RequestHandler, Response } from 'express';
import type { Role } from '../../core/src/http/config.js';
import { decorateHandler, type HandlerDecorator } from '../../core/src/http/decorator.js';
import { checkThen, Guard } from '../../core/src/http/guard.js';
import type { GuardOptions } from '../../core/src/http/options.js';
import type { Decision } from '../../core/src/model/decision.js';
import { adapter, type OnRefused } from './adapter.js';

export { ipKey } from '../../core/src/http/address.js';

declare global {
  namespace Express {
    interface Request {
      /** The latest decision that Tallygate made for this request. */
      rateLimit?: Decision;
    }
  }
}

/** The options of `rateLimit`, `quota` and `@Quota`. */
export type RateLimitOptions = GuardOptions<Request, OnRefused>;

function middleware(role: Role, options: RateLimitOptions): RequestHandler {
  const guard = new Guard(adapter, role, options);
  return (req, res, next) => checkThen(guard, req, res, next);
}

/** Limits every request that passes through it, and supplies defaults to the quotas behind it. */
export function rateLimit(options: RateLimitOptions): RequestHandler {
  return middleware('rateLimit', options);
}

/** Limits one route. What it lacks, such as the limiter and the key, it takes from the `rateLimit` before it. */
export function quota(options: RateLimitOptions): RequestHandler {
  return middleware('quota', options);
}

/** `quota`, as a decorator for a handler method. */
export function Quota(options: RateLimitOptions): HandlerDecorator {
  const guard = new Guard(adapter, 'quota', options);
  return decorateHandler(async (proceed, req: Request, res: Response, next?: NextFunction) => {
    try {
      return (await guard.check(req, res)) ? await proceed() : undefined;
    } catch (error) {
      // Express 4 would leave the rejection unhandled.
      if (!next) throw error;
      return next(error);
    }
  });
}
