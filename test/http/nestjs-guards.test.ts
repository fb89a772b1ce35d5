import 'reflect-metadata';
import { Controller, Get, Sse, UnauthorizedException, UseGuards } from '@nestjs/common';
import { APP_GUARD, NestFactory } from '@nestjs/core';
import { of } from 'rxjs';
import { Quota, SkipRateLimit, TallygateModule } from 'tallygate/nestjs';
import { createClock, useLimiters } from '../support/stores';
import { coded, statuses, useClients } from './support/client';
import { NEST_PLATFORMS, startNest } from './support/frameworks';

const login = { name: 'login', limit: 5, window: '1m', beforeGuards: true };
const clientOf = useClients();
const limiters = useLimiters(() => ({ clock: createClock() }));
const password = {
  canActivate: (context) =>
    context.switchToHttp().getRequest().query.password === 'right' || Promise.reject(new UnauthorizedException()),
};
const FIVE_TRIES = [401, 401, 401, 401, 401, 429];

describe.each(Object.keys(NEST_PLATFORMS))('beforeGuards, on %s', (platform) => {
  async function serve(options, controller, providers = [], prepare = undefined) {
    const imports = [TallygateModule.forRoot({ limiter: limiters(), ...options })];
    return clientOf(
      await startNest({ imports, controllers: [controller], providers }, NEST_PLATFORMS[platform](), prepare),
    );
  }

  test.each(['method', 'controller', 'APP_GUARD', 'useGlobalGuards'])(
    'counts what a guard on the %s turns away',
    async (place) => {
      const guards = (where) => (place === where ? [password] : []);
      @Controller()
      @UseGuards(...guards('controller'))
      class Login {
        @Get()
        @Quota(login)
        @UseGuards(...guards('method'))
        login() {}
      }
      const providers = guards('APP_GUARD').map((useValue) => ({ provide: APP_GUARD, useValue }));
      const client = await serve({}, Login, providers, (app) => app.useGlobalGuards(...guards('useGlobalGuards')));
      expect(await statuses(6, () => client.get())).toEqual(FIVE_TRIES);
      await client
        .get('/?password=right')
        .expect(429)
        .expect('content-type', /problem/)
        .expect('retry-after', '60');
    },
  );

  test('runs no guard for a request that it refuses, and needs no module', async () => {
    const canActivate = jest.fn(password.canActivate);
    @Controller()
    class Login {
      @Get()
      @Quota({ ...login, limiter: limiters() })
      @UseGuards({ canActivate })
      login() {}
    }
    const client = clientOf(await startNest({ controllers: [Login] }, NEST_PLATFORMS[platform]()));
    expect([await statuses(6, () => client.get()), canActivate.mock.calls.length]).toEqual([FIVE_TRIES, 5]);
  });

  test('refunds a success, and leaves the other limits after the guards', async () => {
    @Controller()
    @UseGuards(password)
    @Quota({ ...login, refundIf: (status) => status < 400 })
    class Login {
      @Get()
      @Quota({ name: 'late', limit: 9, window: '1m' })
      login() {}
    }
    const client = await serve({ name: 'api', limit: 9, window: '1m' }, Login);
    await client.get().expect(401).expect('ratelimit', '"login";r=4;t=60, "api";r=8;t=60, "late";r=8;t=60');
    await client.get('/?password=right').expect('ratelimit', '"login";r=3;t=60, "api";r=7;t=60, "late";r=7;t=60');
    await client
      .get()
      .expect(401)
      .expect('ratelimit', /^"login";r=3;t=60, /);
  });

  test("moves the module's limit too, which still counts once and can be skipped", async () => {
    @Controller()
    @UseGuards(password)
    class Home {
      @Get()
      home() {}
      @Get('health')
      @SkipRateLimit()
      health() {}
    }
    const client = await serve(login, Home);
    const paths = ['/health', '/?password=right', '/nowhere', '/', '/', '/', '/', '/health'];
    expect(await statuses(paths, client.get)).toEqual([401, 200, 404, 401, 401, 401, 429, 401]);
  });

  test('refuses an event stream before it opens', async () => {
    @Controller()
    class Events {
      @Sse()
      @Quota({ ...login, limit: 0 })
      events() {
        return of({ data: 'never' });
      }
    }
    await (await serve({}, Events)).get().expect(429);
  });
});

describe('when the app starts', () => {
  const api = { name: 'api', limit: 1, window: '1m' };
  const start = async (metadata) =>
    (
      await NestFactory.createApplicationContext(
        { module: class App {}, ...metadata },
        { logger: false, abortOnError: false },
      )
    ).close();

  test('beforeGuards with no limit stops it', async () => {
    const imports = [TallygateModule.forRoot({ beforeGuards: true })];
    await expect(start({ imports })).rejects.toEqual(coded('INVALID_OPTION', 'put it on the quota'));
  });

  test('a @Quota that is on no route, or that another decorator hides, stops it', async () => {
    const imports = [TallygateModule.forRoot({ limiter: limiters() })];
    const Timed = (_target, _name, { value }) => ({ value: (...args) => value(...args) });
    @Controller()
    class Base {
      @Quota(api)
      helper() {}
      @Get('hidden')
      @Timed
      @Quota(api)
      hidden() {}
      @Get('fine')
      @Quota(api)
      @Timed
      fine() {}
    }
    class Derived extends Base {
      helper() {}
    }
    class Mended extends Derived {
      hidden() {}
    }
    await expect(start({ imports, controllers: [Base] })).rejects.toEqual(
      coded('INVALID_OPTION', '"Base.helper" never runs, since the method is no route'),
    );
    await expect(start({ imports, controllers: [Derived] })).rejects.toEqual(
      coded('INVALID_OPTION', '"Derived.hidden" never runs, since a decorator above it'),
    );
    await start({ imports, controllers: [Mended] });
  });

  test('so does a @Quota on a service, in an app without the module', async () => {
    class Mailer {
      @Quota({ ...api, limiter: limiters() })
      send() {}
    }
    await expect(start({ providers: [Mailer] })).rejects.toEqual(coded('INVALID_OPTION', '"Mailer" would never run'));
  });
});
