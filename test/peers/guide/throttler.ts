import { Controller, Get } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { ipKey, Quota, SkipRateLimit, TallygateModule } from 'tallygate/nestjs';
import { NEST_PLATFORMS, startNest } from '../../http/support/frameworks';
import { startThrottled } from '../nest';
import { expectSame, statusesIn, stepsOf } from '../support';
import { testMappings, viewOf } from './mappings';

const api = { name: 'api', limit: 2, window: '5s', algorithm: 'sliding-log', blockFor: '5s', afterBlock: 'reset' };
const userOf = (req) => req.headers.user;
const requestOf = (context) => context.switchToHttp().getRequest();
const view = viewOf(/retry-after/);

/** The routes of ../nest.ts, after the move. */
@Controller()
class Routes {
  @Get('a')
  a() {}

  @Get('b')
  b() {}

  @Get('strict')
  @SkipRateLimit()
  @Quota({ ...api, name: 'strict', limit: 1, window: '2s', blockFor: '2s' })
  strict() {}

  @Get('free')
  @SkipRateLimit()
  free() {}
}

export function throttlerMappings({ clock, limiterWith }, clientOf) {
  function sender(server) {
    const client = clientOf(server);
    return async ({ user, path }) => view(await client.get(path, { user, 'user-agent': user }));
  }

  async function compare(before, after, { path = ['/a', '/a', '/b'], providers = [], statuses = [200, 429] } = {}) {
    const theirs = await startThrottled(
      { throttlers: [{ ttl: 5000, limit: 2, ...before }], getTracker: undefined },
      providers,
    );
    const module = TallygateModule.forRoot({
      limiter: limiterWith(),
      ...api,
      key: (req) => [req.method, req.route.path, ipKey(req.ip, 64)],
      skip: (req) => !req.route,
      ...after,
    });
    const ours = await startNest({ imports: [module], controllers: [Routes], providers }, NEST_PLATFORMS.Express());
    expect(statusesIn(await expectSame(clock, stepsOf(40, { path }), sender(theirs), sender(ours)))).toEqual(statuses);
  }

  testMappings('@nestjs/throttler', {
    '`ttl`, `limit`': () => compare({}, {}, { path: ['/a', '/a', '/b', '/unknown'], statuses: [200, 404, 429] }),
    async '`blockDuration`'() {
      await compare({ blockDuration: 1000 }, { blockFor: '1s' });
      await compare({ blockDuration: 0 }, { blockFor: undefined, afterBlock: undefined });
    },
    '`getTracker`': () => compare({ getTracker: userOf }, { key: (req) => [req.method, req.route.path, userOf(req)] }),
    '`generateKey`': () => compare({ generateKey: (context) => userOf(requestOf(context)) }, { key: userOf }),
    async '`skipIf`, `ignoreUserAgents`'() {
      const skip = (req) => userOf(req) === 'bob';
      await compare({ skipIf: (context) => skip(requestOf(context)) }, { skip });
      await compare({ ignoreUserAgents: [/^bob$/] }, { skip });
    },
    '`@SkipThrottle()`': () => compare({}, {}, { path: ['/a', '/free'] }),
    '`@Throttle()`': () => compare({}, {}, { path: ['/a', '/strict'] }),
    'A guard that comes after `ThrottlerGuard`'() {
      const useValue = { canActivate: (context) => userOf(requestOf(context)) === 'ada' };
      return compare({}, {}, { providers: [{ provide: APP_GUARD, useValue }], statuses: [200, 403, 429] });
    },
  });
}
