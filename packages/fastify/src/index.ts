import type { FastifyInstance, FastifyPluginAsync, FastifyReply, FastifyRequest, RouteOptions } from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import { decorateHandler, type HandlerDecorator } from '../../core/src/http/decorator.js';
import { checkThen, Guard } from '../../core/src/http/guard.js';
import type { GuardOptions } from '../../core/src/http/options.js';
import type { Decision } from '../../core/src/model/decision.js';
import { invalid, TallygateError } from '../../core/src/model/errors.js';
import { oneOf } from '../../core/src/model/input.js';
import { adapter, type OnRefused } from './adapter.js';

export { ipKey } from '../../core/src/http/address.js';

const HOOKS = ['onRequest', 'preValidation', 'preHandler'] as const;

/** The options of `rateLimit` and of a route's `config.quota`. `quota` and `@Quota` take all but `hook`. */
export type RateLimitOptions<Request = FastifyRequest> = GuardOptions<Request, OnRefused> & {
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

/** Marks the config of a route whose quota has its hook. */
const MOUNTED: unique symbol = Symbol.for('tallygate.mounted');
/** Fastify reads these from the options of every plugin. */
const REGISTER_FIELDS: readonly string[] = ['hook', 'logLevel', 'logSerializers'];
const DECLARED_EARLY: string =
  'config.quota was declared before the plugin had loaded: await app.register(rateLimit) first';

function hookOf(guard: Guard<FastifyRequest, FastifyReply>): Hook {
  return (request, reply, done) => checkThen(guard, request, reply, done);
}

function mountQuota(route: RouteOptions): void {
  const { config } = route;
  if (config?.rateLimit !== undefined && config.rateLimit !== false) {
    throw invalid(
      'config.rateLimit',
      config.rateLimit,
      'is not valid: give false to exempt the route, or use config.quota',
    );
  }
  if (config?.quota === undefined || MOUNTED in config) return;
  const hook = hookOf(new Guard(adapter, 'quota', config.quota, ['hook']));
  const name = oneOf('hook', config.quota.hook ?? 'preHandler', HOOKS);
  // Last, so that the route's own hooks can sign the user in first.
  Object.assign(route, { config: { ...config, [MOUNTED]: true }, [name]: [route[name] ?? [], hook].flat() });
}

async function plugin(app: FastifyInstance, options: RateLimitOptions): Promise<void> {
  const guard = new Guard(adapter, 'rateLimit', options, REGISTER_FIELDS);
  const name = oneOf('hook', options.hook ?? 'onRequest', HOOKS);
  const check: Hook = (request, reply, done) => {
    const { config } = request.routeOptions;
    if (name === 'onRequest') guard.supply(request);
    if (config.quota && !(MOUNTED in config)) done(new TallygateError('INVALID_OPTION', DECLARED_EARLY));
    else if (config.rateLimit === false) done();
    else checkThen(guard, request, reply, done);
  };

  if (!app.hasRequestDecorator('rateLimit')) app.decorateRequest('rateLimit', undefined);
  app.addHook('onRoute', mountQuota);
  if (name !== 'onRequest') {
    app.addHook('onRequest', (request, _reply, done) => {
      guard.supply(request);
      done();
    });
  }
  app.addHook(name as 'onRequest', check);
}

/** A plugin that limits every request, supplies defaults to quotas, and enforces each route's `config.quota`. */
export const rateLimit: FastifyPluginAsync<RateLimitOptions> = fastifyPlugin(plugin, {
  name: 'tallygate',
  fastify: '5.x',
});

/** A hook that limits one route. What it lacks, such as the limiter and the key, it takes from `rateLimit`. */
export function quota<Request extends FastifyRequest = FastifyRequest>(
  options: Omit<RateLimitOptions<Request>, 'hook'>,
): Hook<NoInfer<Request>> {
  return hookOf(new Guard(adapter, 'quota', options as RateLimitOptions));
}

/** `quota`, as a decorator for a handler method. */
export function Quota<Request extends FastifyRequest = FastifyRequest>(
  options: Omit<RateLimitOptions<Request>, 'hook'>,
): HandlerDecorator {
  const guard = new Guard(adapter, 'quota', options as RateLimitOptions);
  // Returning the reply tells Fastify that the response is sent some other way.
  return decorateHandler(async (proceed, request: FastifyRequest, reply: FastifyReply) => {
    const result = (await guard.check(request, reply)) ? proceed() : reply;
    return result === undefined ? reply : result;
  });
}
