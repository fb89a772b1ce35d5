import 'reflect-metadata';
import { Controller, Get, HttpException, Module, Sse, UseGuards } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, ApplicationConfig, NestFactory } from '@nestjs/core';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host';
import { finalize, of } from 'rxjs';
import { Quota, SkipRateLimit, TallygateModule } from 'tallygate/nestjs';
import { createClock, useLimiters } from '../support/stores';
import { statuses, until, useClients } from './support/client';
import { NEST_PLATFORMS, startNest } from './support/frameworks';

const api = { name: 'api', limit: 1, window: '1m' };
const clientOf = useClients();
const limiters = useLimiters(() => ({ clock: createClock() }));
const invalid = (text) => expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(text) });

@Controller()
class Home {
  @Get()
  home() {}
}

describe.each(Object.keys(NEST_PLATFORMS))('Nest on %s', (platform) => {
  const serveWith = async (module, controllers = [Home], prepare = undefined, providers = []) =>
    clientOf(await startNest({ imports: [module], controllers, providers }, NEST_PLATFORMS[platform](), prepare));
  const serve = (options, ...rest) => serveWith(TallygateModule.forRoot({ limiter: limiters(), ...options }), ...rest);

  test('forRootAsync takes its options from other providers', async () => {
    @Module({ providers: [{ provide: 'limiter', useFactory: () => limiters() }], exports: ['limiter'] })
    class Shared {}
    const useFactory = async (limiter) => ({ ...api, limiter });
    const client = await serveWith(
      TallygateModule.forRootAsync({ imports: [Shared], inject: ['limiter'], useFactory }),
    );
    expect(await statuses(2, () => client.get())).toEqual([200, 429]);
  });

  test('limits run after global, controller and method guards', async () => {
    const guard = (name) => ({
      canActivate(context) {
        const request = context.switchToHttp().getRequest();
        request.passed = [...(request.passed ?? []), name];
        return true;
      },
    });
    @Controller()
    @UseGuards(guard('controller'))
    @Quota({ ...api, name: 'controller' })
    class Guarded {
      @Get()
      @UseGuards(guard('method'))
      @Quota({ ...api, name: 'method' })
      home() {}
    }
    const keys = [];
    const key = ({ passed }) => keys.push(passed.join()) && 'k';
    const client = await serve({ ...api, key }, [Guarded], undefined, [
      { provide: APP_GUARD, useValue: guard('global') },
    ]);
    await client.get().expect(200).expect('ratelimit', '"api";r=0;t=60, "controller";r=0;t=60, "method";r=0;t=60');
    expect(keys).toEqual(Array(3).fill('global,controller,method'));
  });

  test("a controller's quota is shared by its methods, and @SkipRateLimit lifts the limits set further out", async () => {
    const roomy = (name) => ({ ...api, name, limit: 9 });
    @Controller('a')
    @Quota(roomy('a'))
    class Limited {
      @Get('one')
      one() {}
      @Get('two')
      two() {}
      @Get('own')
      @SkipRateLimit()
      @Quota(roomy('own'))
      own() {}
    }
    @Controller('b')
    @SkipRateLimit()
    @Quota(roomy('b'))
    class Exempt {
      @Get()
      one() {}
    }
    @Controller('c')
    class Derived extends Exempt {}
    const client = await serve(roomy('api'), [Limited, Exempt, Derived]);
    await client.get('/a/one').expect('ratelimit', '"api";r=8;t=60, "a";r=8;t=60');
    await client.get('/a/two').expect('ratelimit', '"api";r=7;t=60, "a";r=7;t=60');
    await client.get('/a/own').expect('ratelimit', '"own";r=8;t=60');
    await client.get('/b').expect('ratelimit', '"b";r=8;t=60');
    await client.get('/c').expect('ratelimit', '"b";r=7;t=60');
  });

  test('an unknown path is counted by its address when the key needs a user', async () => {
    const client = await serve({ ...api, key: (request) => request.user.id });
    expect(await statuses(['/nowhere', '/nowhere', '/'], client.get)).toEqual([404, 429, 500]);
  });

  test('an exception filter sees a refusal as an HttpException, and the headers stay', async () => {
    const filter = {
      catch(error, host) {
        const body = { http: error instanceof HttpException, message: error.message };
        host.switchToHttp().getResponse().status(error.getStatus()).send(body);
      },
    };
    const client = await serve(api, [Home], undefined, [{ provide: APP_FILTER, useValue: filter }]);
    await client.get().expect(200);
    for (const path of ['/', '/nowhere']) {
      await client.get(path).expect(429, { http: true, message: 'Quota exceeded' }).expect('retry-after', '60');
    }
  });

  test.each([
    ['the problem', undefined, 'Quota exceeded'],
    ['onRefused', (_request, response) => void setImmediate(() => response.send({ title: 'Mine' })), 'Mine'],
  ])(
    'an outer interceptor comes to an end after a refusal by %s, and Nest logs nothing',
    async (_by, onRefused, title) => {
      let ended = 0;
      const logged = [];
      const logger = { log: () => undefined, warn: (text) => logged.push(text), error: (text) => logged.push(text) };
      const outer = { intercept: (_context, next) => next.handle().pipe(finalize(() => ended++)) };
      const providers = [{ provide: APP_INTERCEPTOR, useValue: outer }];
      const client = await serve({ ...api, limit: 0, onRefused }, [Home], (app) => app.useLogger(logger), providers);
      expect((await client.get().expect(429)).body.title).toBe(title);
      await until(() => ended, 1);
      expect(logged).toEqual([]);
    },
  );

  test('an event stream is charged once, and refused before it opens', async () => {
    let calls = 0;
    @Controller()
    class Events {
      @Sse()
      @Quota({ ...api, skip: () => new Promise((resolve) => setTimeout(resolve, 20, false)) })
      events() {
        return of({ data: `call ${++calls}` });
      }
    }
    const client = await serve({}, [Events]);
    expect((await client.get().buffer()).text).toContain('data: call 1');
    await client.get().expect(429);
    expect(calls).toBe(1);
  });
});

test('a misplaced decorator or a bad async set-up throws at once', () => {
  expect(() => Quota(api)({}, 'field')).toThrow(invalid('on a controller or on one of its methods'));
  expect(() => TallygateModule.forRootAsync({ useClass: Home })).toThrow(invalid('"useClass" is not an option'));
  expect(() => TallygateModule.forRootAsync({})).toThrow(invalid('useFactory undefined'));
});

test('@Quota on a provider, which no interceptor runs for, stops the app from starting', async () => {
  class Mailer {
    @Quota(api)
    send() {}
  }
  @Quota(api)
  @Controller()
  class Both {}
  const start = (metadata) =>
    NestFactory.createApplicationContext(
      { module: class App {}, imports: [TallygateModule.forRoot(api)], ...metadata },
      { logger: false, abortOnError: false },
    );
  await expect(start({ providers: [Mailer] })).rejects.toEqual(invalid('@Quota on the provider "Mailer"'));
  await (await start({ providers: [Both], controllers: [Both] })).close();
});

test('the module loads in an app that serves no HTTP', async () => {
  const app = await NestFactory.createApplicationContext(TallygateModule.forRoot(api), {
    logger: false,
    abortOnError: false,
  });
  expect(app.get(TallygateModule)).toBeInstanceOf(TallygateModule);
  await app.close();
});

test('a handler that is not HTTP passes the module, and fails with @Quota', () => {
  @Quota(api)
  class Jobs {}
  const context = new ExecutionContextHost([{}], Jobs, () => undefined);
  context.setType('rpc');
  const next = { handle: () => 'handled' };
  const { useFactory } = TallygateModule.forRoot(api).providers.find(({ provide }) => provide === APP_INTERCEPTOR);
  expect(useFactory(api, {}, new ApplicationConfig()).intercept(context, next)).toBe('handled');
  const [quota] = Reflect.getMetadata('__interceptors__', Jobs);
  expect(() => quota.intercept(context, next)).toThrow(invalid('call limiter.consume'));
});
