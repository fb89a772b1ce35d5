import {
  type DynamicModule,
  type FactoryProvider,
  SetMetadata,
  UseFilters,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { APP_INTERCEPTOR, ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { checkFields, flag, invalid } from '@tallygate/core';
import { Guard, type GuardOptions, settleAll, settleRequest } from '@tallygate/http';
// From the main entry point, so that a user's declarations can name the types that only it exports.
import type { Costs, Decision, RequestSettlement } from '@tallygate/main';
import { adapter, RefusalFilter } from './adapter.js';
import { resolverFollowUps } from './graphql.js';
import { Marker } from './guards.js';
import { appInterceptor, limitUnknownPaths, quotaInterceptor } from './interceptors.js';
import { type AppLimit, addPlacement, PLACEMENTS, type Placement, placementsOf, QUOTAS, SKIP } from './metadata.js';
import { checkPlacements, OPTIONS, PlacementCheck } from './placement.js';

export { ipKey } from '@tallygate/http';

// biome-ignore lint/suspicious/noExplicitAny: as in Nest's own getRequest(), the platform is unknown until the user names it.
type Platform = any;

/** The options of `TallygateModule` and `@Quota`. Name your platform's request and response types to have them checked. */
export type RateLimitOptions<
  Request = Platform,
  Response = Platform,
  Window extends string = string,
  Size extends string = string,
> = GuardOptions<Request, (request: Request, response: Response, decision: Decision) => unknown, [], Window, Size> & {
  /** Decides before every guard, so that none runs for a request that is refused. No user is signed in by then. */
  beforeGuards?: boolean;
  /** For the module: whether its limit counts each top-level field of a GraphQL operation. Default: over HTTP it does. */
  graphql?: boolean;
};

/** The options of `TallygateModule.forRootAsync`. */
export interface RateLimitAsyncOptions<Request = Platform, Response = Platform>
  extends Pick<DynamicModule, 'imports'>,
    Pick<FactoryProvider<RateLimitOptions<Request, Response>>, 'inject' | 'useFactory'> {}

const ASYNC_FIELDS: ReadonlySet<string> = new Set<keyof RateLimitAsyncOptions>(['imports', 'inject', 'useFactory']);

function parseAppLimit(options: RateLimitOptions): AppLimit {
  const limit = {
    guard: new Guard(adapter, 'rateLimit', options, ['beforeGuards', 'graphql']),
    beforeGuards: flag('beforeGuards', options.beforeGuards),
    graphql: options.graphql === undefined ? undefined : flag('graphql', options.graphql),
  };
  if (limit.beforeGuards && limit.guard.config.limits.length === 0) {
    throw invalid(
      'beforeGuards',
      true,
      'does nothing without a limit, and quotas do not inherit it: put it on the quota',
    );
  }
  return limit;
}

/**
 * Limits every HTTP request of the app, and supplies defaults to `@Quota`. Import it once.
 *
 * @example
 * const imports = [TallygateModule.forRoot({ limiter, name: 'api', limit: 100, window: '1m' })];
 */
// biome-ignore lint/complexity/noStaticOnlyClass: a Nest module is a class.
export class TallygateModule {
  /**
   * Sets the module up with the options of `rateLimit`.
   * @example
   * const imports = [TallygateModule.forRoot({ limiter, name: 'api', limit: 100, window: '1m' })];
   */
  static forRoot<Request = Platform, Response = Platform, Window extends string = string, Size extends string = string>(
    options: RateLimitOptions<Request, Response, Window, Size>,
  ): DynamicModule {
    return TallygateModule.forRootAsync({ useFactory: () => options });
  }

  /**
   * Sets the module up with options that are made from other providers.
   * @example
   * TallygateModule.forRootAsync({
   *   imports: [LimiterModule],
   *   inject: ['LIMITER'],
   *   useFactory: (limiter: Limiter) => ({ limiter, name: 'api', limit: 100, window: '1m' }),
   * });
   */
  static forRootAsync<Request = Platform, Response = Platform>(
    options: RateLimitAsyncOptions<Request, Response>,
  ): DynamicModule {
    checkFields('forRootAsync', options, ASYNC_FIELDS);
    const { imports = [], inject = [], useFactory } = options;
    if (typeof useFactory !== 'function') throw invalid('useFactory', useFactory, 'is not valid: give a function');
    const interceptor: FactoryProvider = {
      provide: APP_INTERCEPTOR,
      inject: [OPTIONS, HttpAdapterHost, ApplicationConfig, ModulesContainer],
      useFactory(given: RateLimitOptions, host: HttpAdapterHost, config: ApplicationConfig, modules: ModulesContainer) {
        const limit = parseAppLimit(given);
        config.addGlobalGuard(new Marker(limit));
        // Nest tries the filter that was added last first. Unlike an APP_FILTER, this comes before all of the app's.
        config.addGlobalFilter(new RefusalFilter());
        function onModuleInit(): void {
          checkPlacements(modules, limit);
          // A testing module gets its server only after its providers are made, and a microservice never does.
          if (host.httpAdapter) limitUnknownPaths(limit.guard, host.httpAdapter);
        }
        return { ...appInterceptor(limit), onModuleInit };
      },
    };
    return { module: TallygateModule, imports, providers: [{ provide: OPTIONS, inject, useFactory }, interceptor] };
  }
}

/**
 * Limits a route or a resolver, or all those of a class together. What it lacks, it takes from `TallygateModule`.
 *
 * @example
 * ```ts
 * @Post('coupons')
 * @Quota({ name: 'coupons', limit: 3, window: 'day' })
 * claim() {}
 * ```
 */
export function Quota<
  Request = Platform,
  Response = Platform,
  Window extends string = string,
  Size extends string = string,
>(options: Omit<RateLimitOptions<Request, Response, Window, Size>, 'graphql'>): ClassDecorator & MethodDecorator {
  const guard = new Guard(adapter, 'quota', options, ['beforeGuards']);
  const beforeGuards = flag('beforeGuards', options.beforeGuards);
  return (target: object, method?: string | symbol, descriptor?: PropertyDescriptor): void => {
    if (method !== undefined && typeof descriptor?.value !== 'function') {
      throw invalid('@Quota on', method, 'is not valid: put it on a controller or on one of its methods');
    }
    const placement: Placement = { guard, beforeGuards, target, method };
    const type = (method === undefined ? target : target.constructor) as () => void;
    if (placementsOf(PLACEMENTS, type).length === 0) {
      UseFilters(PlacementCheck)(type);
      UseGuards(new Marker())(type);
    }
    addPlacement(PLACEMENTS, type, placement);
    addPlacement(QUOTAS, descriptor?.value ?? target, placement);
    UseInterceptors(quotaInterceptor(placement))(target, method as string, descriptor as PropertyDescriptor);
  };
}

/**
 * Exempts a class from the module's limit, or a method from both the module's and its class's.
 *
 * @example
 * ```ts
 * @Get('health')
 * @SkipRateLimit()
 * health() {}
 * ```
 */
export function SkipRateLimit(): ClassDecorator & MethodDecorator {
  return SetMetadata(SKIP, true);
}

/**
 * Replaces the estimates of every reservation that this request, or this call of a resolver, made, and does nothing if it made none.
 * `costs` is a list in the order of the limits, an object by name, or one amount if their estimates are equal.
 *
 * @example
 * await settle(request, { tokens: answer.tokens });
 */
export function settle(request: object, costs?: Costs): Promise<RequestSettlement> {
  const own = resolverFollowUps.getStore();
  return own ? settleAll(own, costs) : settleRequest(request, costs);
}
