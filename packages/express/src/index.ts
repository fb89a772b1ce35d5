import {
  asError,
  decorateHandler,
  enforce,
  enforceThen,
  Guard,
  type GuardOptions,
  type HandlerDecorator,
  settleRequest,
} from '@tallygate/http';
// From the main entry point, so that a user's declarations can name the types that only it exports.
import type { Costs, Decision, RequestSettlement } from '@tallygate/main';
import type { NextFunction, Request, Response } from 'express';
import { adapter } from './adapter.js';

export { ipKey } from '@tallygate/http';

declare global {
  namespace Express {
    interface Request {
      /** The latest decision that Tallygate made for this request. */
      rateLimit?: Decision;
    }
  }
}

/** The options of `rateLimit`, `quota` and `@Quota`. */
export type RateLimitOptions<
  Req = Request,
  Window extends string = string,
  Size extends string = string,
> = GuardOptions<Req, (req: Request, res: Response, decision: Decision) => unknown, [], Window, Size>;

/** Fits any route, and leaves the types of its parameters and query to the handler behind it. */
type Middleware = <Params, Query>(
  req: Request<Params, Request['body'], Request['body'], Query>,
  res: Response,
  next: NextFunction,
) => void;

const SCRATCH: unique symbol = Symbol('tallygate.scratch');

/**
 * Express swaps the prototype of each request, after which V8 builds a new hidden class for every property that is
 * added to it, and misses its caches on every read. Deleting a property turns the request into a hash table, where both
 * are cheap.
 */
function makeRoomOn(req: object): void {
  (req as { [SCRATCH]?: true })[SCRATCH] = true;
  delete (req as { [SCRATCH]?: true })[SCRATCH];
}

/**
 * Limits every request that passes through it, and supplies defaults to the quotas behind it.
 *
 * @example
 * app.use(rateLimit({ limiter, name: 'api', limit: 100, window: '1m' }));
 */
export function rateLimit<Req extends Request = Request, Window extends string = string, Size extends string = string>(
  options: RateLimitOptions<Req, Window, Size>,
): Middleware {
  const guard = new Guard(adapter, 'rateLimit', options);
  return (req, res, next) => {
    makeRoomOn(req);
    guard.supply(req as Request);
    enforceThen(adapter, guard, req as Request, res, next);
  };
}

/**
 * Limits one route. What it lacks, such as the limiter and the key, it takes from the `rateLimit` before it.
 *
 * @example
 * app.post('/coupons', quota({ name: 'coupons', limit: 3, window: 'day' }), claim);
 */
export function quota<Req extends Request = Request, Window extends string = string, Size extends string = string>(
  options: RateLimitOptions<Req, Window, Size>,
): Middleware {
  const guard = new Guard(adapter, 'quota', options);
  return (req, res, next) => {
    makeRoomOn(req);
    enforceThen(adapter, guard, req as Request, res, next);
  };
}

/**
 * `quota`, as a decorator for a handler method.
 *
 * @example
 * ```ts
 * class Coupons {
 *   @Quota({ name: 'coupons', limit: 3, window: 'day' })
 *   claim(req: Request, res: Response) {}
 * }
 * ```
 */
export function Quota<Req extends Request = Request, Window extends string = string, Size extends string = string>(
  options: RateLimitOptions<Req, Window, Size>,
): HandlerDecorator {
  const guard = new Guard(adapter, 'quota', options);
  return decorateHandler(async (proceed, req: Request, res: Response, next?: NextFunction) => {
    try {
      return (await enforce(adapter, guard, req, res)) ? await proceed() : undefined;
    } catch (error) {
      // Express 4 would leave the rejection unhandled.
      if (!next) throw error;
      return next(asError(error));
    }
  });
}

/**
 * Replaces the estimates of every reservation that this request made, and does nothing if it made none.
 * `costs` is a list in the order of the limits, an object by name, or one amount if their estimates are equal.
 *
 * @example
 * await settle(req, { tokens: answer.tokens });
 */
export function settle(req: Request<unknown, unknown, unknown, unknown>, costs?: Costs): Promise<RequestSettlement> {
  return settleRequest(req, costs);
}
