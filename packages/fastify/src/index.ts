import { oneOf, TallygateError } from '@tallygate/core';
import {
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
import type { FastifyInstance, FastifyPluginAsync, FastifyReply, FastifyRequest } from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import { adapter } from './adapter.js';
import { badExemption, HOOKS, mountQuota, strayQuota, watchOtherScopes } from './routes.js';

export { ipKey } from '@tallygate/http';

/** The options of `rateLimit` and of a route's `config.quota`. `quota` and `@Quota` take all but `hook`. */
export type RateLimitOptions<
  Request = FastifyRequest,
  Window extends string = string,
  Size extends string = string,
> = GuardOptions<
  Request,
  (request: FastifyRequest, reply: FastifyReply, decision: Decision) => unknown,
  [],
  Window,
  Size
> & {
  /** When to decide. Default `'onRequest'` for `rateLimit` and `'preHandler'` for a route's quota. */
  hook?: (typeof HOOKS)[number];
};

declare module 'fastify' {
  interface FastifyRequest {
    /** The latest decision that Tallygate made for this request. */
    rateLimit?: Decision;
  }
  interface FastifyContextConfig {
    /** Limits this route. */
    quota?: RateLimitOptions;
    /** Exempts this route from the app-wide limit. */
    rateLimit?: false;
  }
}

type Hook<Request = FastifyRequest> = (request: Request, reply: FastifyReply, done: (error?: Error) => void) => void;

/** Fastify reads these from the options of every plugin. */
const REGISTER_FIELDS: readonly string[] = ['hook', 'logLevel', 'logSerializers'];

async function plugin(app: FastifyInstance, options: RateLimitOptions): Promise<void> {
  if (typeof app?.addHook !== 'function') {
    throw new TallygateError('INVALID_OPTION', 'rateLimit is a plugin: write await app.register(rateLimit, options)');
  }
  const guard = new Guard(adapter, 'rateLimit', options, REGISTER_FIELDS);
  const name = oneOf('hook', options.hook ?? 'onRequest', HOOKS);
  const check: Hook = (request, reply, done) => {
    const { config } = request.routeOptions;
    if (name === 'onRequest') guard.supply(request);
    // `onRoute` never saw a route that was declared before the plugin had loaded.
    const fault = strayQuota(config) ?? badExemption(config);
    if (fault || config.rateLimit === false) done(fault);
    else enforceThen(adapter, guard, request, reply, done);
  };

  if (!app.hasRequestDecorator('rateLimit')) app.decorateRequest('rateLimit', undefined);
  app.addHook('onRoute', mountQuota);
  watchOtherScopes(app);
  if (name !== 'onRequest') {
    app.addHook('onRequest', (request, _reply, done) => {
      guard.supply(request);
      done();
    });
  }
  app.addHook(name as 'onRequest', check);
}

/**
 * A plugin that limits every request, supplies defaults to quotas, and enforces each route's `config.quota`.
 *
 * @example
 * await app.register(rateLimit, { limiter, name: 'api', limit: 100, window: '1m' });
 */
export const rateLimit: FastifyPluginAsync<RateLimitOptions> = fastifyPlugin(plugin, {
  name: 'tallygate',
  fastify: '5.x',
});

/**
 * A hook that limits one route. What it lacks, such as the limiter and the key, it takes from `rateLimit`.
 *
 * @example
 * app.post('/coupons', { preHandler: quota({ name: 'coupons', limit: 3, window: 'day' }) }, claim);
 */
export function quota<
  Request extends FastifyRequest = FastifyRequest,
  Window extends string = string,
  Size extends string = string,
>(options: Omit<RateLimitOptions<Request, Window, Size>, 'hook'>): Hook<NoInfer<Request>> {
  const guard = new Guard(adapter, 'quota', options);
  return (request, reply, done) => enforceThen(adapter, guard, request, reply, done);
}

/**
 * `quota`, as a decorator for a handler method.
 *
 * @example
 * ```ts
 * class Coupons {
 *   @Quota({ name: 'coupons', limit: 3, window: 'day' })
 *   claim(request: FastifyRequest, reply: FastifyReply) {}
 * }
 * ```
 */
export function Quota<
  Request extends FastifyRequest = FastifyRequest,
  Window extends string = string,
  Size extends string = string,
>(options: Omit<RateLimitOptions<Request, Window, Size>, 'hook'>): HandlerDecorator {
  const guard = new Guard(adapter, 'quota', options);
  // Returning the reply tells Fastify that the response is sent some other way.
  return decorateHandler(async (proceed, request: FastifyRequest, reply: FastifyReply) => {
    const result = (await enforce(adapter, guard, request, reply)) ? proceed() : reply;
    return result === undefined ? reply : result;
  });
}

/**
 * Replaces the estimates of every reservation that this request made, and does nothing if it made none.
 * `costs` is a list in the order of the limits, an object by name, or one amount if their estimates are equal.
 *
 * @example
 * await settle(request, { tokens: answer.tokens });
 */
export function settle(
  request: Pick<FastifyRequest, 'id' | 'routeOptions'>,
  costs?: Costs,
): Promise<RequestSettlement> {
  return settleRequest(request, costs);
}
