// What a request pays when a guard turns it away.
import 'reflect-metadata';
import { Controller, Get, Injectable, Scope, UnauthorizedException, UseGuards } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { ipKey, Quota, SkipRateLimit, TallygateModule } from 'tallygate/nestjs';
import { describeStores, standing, times } from '../support/stores';
import { statuses, tally, useClients } from './support/client';
import { NEST_PLATFORMS, startNest } from './support/frameworks';

const login = { name: 'login', limit: 5, window: '1m' };
const FIVE_TRIES = [401, 401, 401, 401, 401, 429];
const clientOf = useClients();
const fail = () => JSON.parse('{');

/** Signs in `?user=`, and forbids mallory. */
@Injectable()
class SignIn {
  canActivate(context) {
    const request = context.switchToHttp().getRequest();
    if (!request.query.user) throw new UnauthorizedException();
    request.user = { id: request.query.user };
    return request.user.id !== 'mallory';
  }
}

describeStores('a request that a guard turns away', (makeLimiter) => {
  describe.each(Object.keys(NEST_PLATFORMS))('on %s', (platform) => {
    async function serve(metadata, prepare = undefined) {
      return clientOf(await startNest(metadata, NEST_PLATFORMS[platform](), prepare));
    }

    /** One guarded route, with the quota that `quotaOf` makes. */
    async function serveQuota(quotaOf, module = {}) {
      const { limiter } = makeLimiter();
      @Controller()
      class Home {
        @Get()
        @Quota(quotaOf(limiter))
        @UseGuards(SignIn)
        home() {}
      }
      const client = await serve({ imports: [TallygateModule.forRoot({ limiter, ...module })], controllers: [Home] });
      const used = async (key, limit = login) => (await standing(limiter, { ...limit, key })).used;
      return { client, limiter, used };
    }

    test.each(['method', 'controller', 'APP_GUARD', 'request', 'useGlobalGuards'])(
      'is counted, with the guard on the %s and no module',
      async (place) => {
        const guards = (where) => (place === where ? [new SignIn()] : []);
        @Controller()
        @UseGuards(...guards('controller'))
        class Login {
          @Get()
          @Quota({ ...login, limiter: makeLimiter().limiter })
          @UseGuards(...guards('method'))
          login() {}
        }
        const scope = { APP_GUARD: Scope.DEFAULT, request: Scope.REQUEST }[place];
        const providers = scope === undefined ? [] : [{ provide: APP_GUARD, useClass: SignIn, scope }];
        const client = await serve({ controllers: [Login], providers }, (app) =>
          app.useGlobalGuards(...guards('useGlobalGuards')),
        );
        await client.get().expect(401).expect('ratelimit', '"login";r=4;t=60');
        expect(await statuses(5, () => client.get())).toEqual(FIVE_TRIES.slice(1));
        await client.get().expect('retry-after', '60');
      },
    );

    test("is counted by the module's limit, unless it is skipped", async () => {
      @Controller()
      @UseGuards(SignIn)
      class Home {
        @Get()
        home() {}
        @Get('health')
        @SkipRateLimit()
        health() {}
      }
      const module = TallygateModule.forRoot({
        ...login,
        limiter: makeLimiter().limiter,
        skip: ({ query }) => query.skip,
      });
      const client = await serve({ imports: [module], controllers: [Home] });
      expect(tally(await times(20, () => client.get()))).toEqual({ 401: 5, 429: 15 });
      expect(await statuses(['/health', '/?skip=1'], client.get)).toEqual([401, 401]);
    });

    test.each([
      ['the default key', {}, {}],
      ['a key that throws', { key: ({ user }) => user.id }, {}],
      ['a key that yields nothing', { key: async ({ user }) => user?.id }, {}],
      ["the module's key", {}, { key: ({ user }) => user.id }],
      [
        'a cost and a skip that need the user',
        { cost: ({ user }) => user.id.length - 2, skip: ({ user }) => user.isAdmin },
        {},
      ],
    ])('pays by address under %s, and users keep their own allowances', async (_, options, module) => {
      const { client, used } = await serveQuota(() => ({ ...login, ...options }), module);
      expect(await statuses(6, () => client.get())).toEqual(FIVE_TRIES);
      await client.get('/?user=ann').expect(200);
      expect([await used(ipKey('127.0.0.1')), await used('ann')]).toEqual([5, 1]);
    });

    test('pays as its user if it was signed in first', async () => {
      const { client, used } = await serveQuota(() => ({ ...login, limit: 1 }));
      expect(await statuses(2, () => client.get('/?user=mallory'))).toEqual([403, 429]);
      expect([await used('mallory'), await used(ipKey('127.0.0.1'))]).toEqual([1, 0]);
    });

    test('pays under a key that needs no user, so the right password is refused after five wrong ones', async () => {
      const refundIf = (status) => status < 400;
      const { client, limiter } = await serveQuota(() => ({ ...login, key: ({ query }) => query.account, refundIf }));
      await client.get('/?account=ann&user=ann').expect(200);
      await limiter.flush();
      expect(await statuses(6, () => client.get('/?account=ann'))).toEqual(FIVE_TRIES);
      expect(await statuses(['/?account=ann&user=ann', '/?account=bob'], client.get)).toEqual([429, 401]);
    });

    test('is given back if refundIf says so', async () => {
      const { client, limiter, used } = await serveQuota(() => ({ ...login, refundIf: (status) => status === 401 }));
      await client.get().expect(401);
      await limiter.flush();
      expect(await used(ipKey('127.0.0.1'))).toBe(0);
    });

    test('takes no stock, estimate or bill, and nothing from a pool that everyone shares', async () => {
      const tokens = { name: 'tokens', limit: 100, window: 'day', hold: '1m' };
      const billed = { name: 'billed', limit: 100, window: 'day', retain: '1d', journal: true };
      const key = () => 'org';
      const stockOf = (limiter) => limiter.counter({ name: 'stock', lower: -9 });
      const { client, limiter, used } = await serveQuota((limiter) => ({
        key,
        limits: [{ ...login, key: 'all' }, tokens, billed, { counter: stockOf(limiter) }],
      }));
      expect(await statuses(6, () => client.get())).toEqual(FIVE_TRIES);
      await limiter.flush();
      const left = [
        await used('all'),
        await used('org', tokens),
        await used('org', billed),
        await stockOf(limiter).get('org'),
      ];
      expect(left).toEqual([0, 0, 0, 0]);
    });

    test('leaves its idempotency key for the retry that is signed in', async () => {
      const { client } = await serveQuota(() => ({ ...login, key: () => 'k', idempotencyKey: () => 'order' }));
      expect(await statuses(['/', '/', '/?user=ann', '/?user=ann'], client.get)).toEqual([401, 401, 200, 409]);
    });

    test('is counted by the other limits if the size of one cannot be told', async () => {
      const limits = [{ ...login, name: 'plan', limit: fail }, login, { ...login, key: fail }];
      const { client } = await serveQuota(() => ({ limits }));
      expect(await statuses(6, () => client.get())).toEqual(FIVE_TRIES);
    });
  });
});
