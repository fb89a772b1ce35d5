import { APP_GUARD } from '@nestjs/core';
import { ThrottlerGuard } from '@nestjs/throttler';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { ipKey } from 'tallygate';
import { TallygateStore } from 'tallygate/express-rate-limit';
import { TallygateStorage } from 'tallygate/throttler';
import { listen, useClients } from '../http/support/client';
import { startThrottled } from './nest';
import { onEveryStore } from './support';

const clientOf = useClients();
const LOCAL = { key: ipKey('127.0.0.1') };
const AN_HOUR = { limit: 0, for: '1h' };

onEveryStore((limiterWith, clock) => {
  async function expressOn(limiter, options = {}) {
    const store = new TallygateStore({ limiter, name: 'api' });
    const app = express().set('trust proxy', 1);
    app.use(rateLimit({ limit: 5, store, ...options }), (_req, res) => res.end());
    return { store, client: clientOf(await listen(app)) };
  }

  async function nestOn(limiter, options = {}, providers = []) {
    const storage = new TallygateStorage({ limiter });
    const throttlers = [{ ttl: 60_000, limit: 5 }];
    return clientOf(await startThrottled({ throttlers, storage, getTracker: undefined, ...options }, providers));
  }

  const answerOf = async (client, headers = {}) => {
    const response = await client.get('/a', headers);
    return [response.status, response.headers['retry-after'] ?? response.headers['x-ratelimit-remaining']];
  };

  test.each([
    ['express-rate-limit', async (limiter) => (await expressOn(limiter)).client],
    [
      'express-rate-limit with skipFailedRequests',
      async (l) => (await expressOn(l, { skipFailedRequests: true })).client,
    ],
    ['the throttler', nestOn],
    ['the throttler with a generateKey', (limiter) => nestOn(limiter, { generateKey: (_, who) => `k-${who}` })],
  ])('%s answers a banned address with 429 until the ban ends, and counts nothing meanwhile', async (_, start) => {
    const limiter = await limiterWith();
    const client = await start(limiter);
    expect(await answerOf(client)).toEqual([200, '4']);
    await limiter.override(LOCAL, { limit: 0, for: '30s' });
    expect(await answerOf(client)).toEqual([429, '30']);
    await limiter.flush();
    clock.advance(30_000);
    expect(await answerOf(client)).toEqual([200, '3']);
    await limiter.override(LOCAL, { limit: 0 });
    expect(await answerOf(client)).toEqual([429, '60']);
  });

  test('a new process bans an IPv6 network under the store’s name, also after resetAll', async () => {
    await (await limiterWith({ prefix: 'peers' })).override({ key: ipKey('2001:db8::7'), name: 'api' }, AN_HOUR);
    const limiter = await limiterWith({ prefix: 'peers' });
    // In memory, limiters share nothing.
    const isShared = !expect.getState().currentTestName.includes('in memory');
    if (!isShared) await limiter.override({ key: ipKey('2001:db8::7'), name: 'api' }, AN_HOUR);
    const { client, store } = await expressOn(limiter);
    const from = async (address) => (await answerOf(client, { 'x-forwarded-for': address }))[0];
    expect([await from('2001:db8:0:1::9'), await from('2001:db8:0:100::9')]).toEqual([429, 200]);
    await store.resetAll();
    expect(await from('2001:db8:0:1::9')).toBe(429);
  });

  test('the throttler bans the user that getTracker gives, under the throttler’s name', async () => {
    const limiter = await limiterWith();
    const client = await nestOn(limiter, { getTracker: (req) => req.headers.user });
    await limiter.override({ key: 'ada', name: 'throttler.default' }, AN_HOUR);
    await limiter.override({ key: 'bob', name: 'throttler.other' }, AN_HOUR);
    const answers = await Promise.all(['ada', 'bob', 'ada', 'cat'].map((user) => answerOf(client, { user })));
    expect(answers.map(([status]) => status)).toEqual([429, 200, 429, 200]);
  });

  test('a guard with a handleRequest of its own is told of a ban too', async () => {
    const limiter = await limiterWith();
    const blocked = [];
    class OwnGuard extends ThrottlerGuard {
      async handleRequest({ context, generateKey, ttl, limit }) {
        const key = generateKey(context, 'ada', 'default');
        blocked.push((await this.storageService.increment(key, ttl, limit, ttl, 'default')).isBlocked);
        return true;
      }
    }
    const client = await nestOn(limiter, {}, [{ provide: APP_GUARD, useClass: OwnGuard }]);
    await client.get('/a');
    await limiter.override({ key: 'ada' }, AN_HOUR);
    await client.get('/a');
    expect(blocked).toEqual([false, true]);
  });
});
