import express from 'express';
import request from 'supertest';
import { rateLimit } from 'tallygate/express';
import { eventually, LONG, usedOf, useRig } from '../support/faults';
import { admitted, times } from '../support/stores';

const rig = useRig();
const api = { name: 'api', limit: 3, key: 'ann', ...LONG };

/** Redis refuses every write at once, so these tests wait for no timeout. */
async function refusing(options = {}) {
  const server = await rig.server();
  const limiter = await rig.ready(server.url, options);
  await server.admin.config('SET', 'maxmemory', 1);
  return { server, limiter, mend: () => server.admin.config('SET', 'maxmemory', 0) };
}

describe('onStoreError', () => {
  test('deny, the default, refuses with a store error', async () => {
    const { limiter } = await refusing();
    expect(await limiter.consume(api)).toMatchObject({
      allowed: false,
      reason: 'store-error',
      degraded: true,
      retryAfterMs: 1000,
    });
  });

  test('allow admits everyone, and a refund of that takes nothing from Redis', async () => {
    const { limiter, mend } = await refusing({ onStoreError: 'allow' });
    const decisions = await times(5, () => limiter.consume(api));
    expect(decisions).toMatchObject(Array(5).fill({ allowed: true, degraded: true, retryAfterMs: null }));
    await mend();
    await limiter.consume(api);
    await decisions[0].refund();
    expect(await usedOf(limiter, api)).toBe(1);
  });

  test('memory counts in this process until Redis is back, and keeps the two counts apart', async () => {
    const { limiter, mend } = await refusing({ onStoreError: 'memory' });
    const decisions = await times(4, () => limiter.consume(api));
    expect(admitted(decisions)).toBe(3);
    expect(decisions[3]).toMatchObject({ reason: 'exhausted', degraded: true });
    await mend();
    expect(await limiter.consume(api)).toMatchObject({ allowed: true, degraded: false, limits: [{ used: 1 }] });
    await decisions[0].refund();
    expect(await usedOf(limiter, api)).toBe(1);
  });

  test('a reservation made in memory is settled there, after Redis is back too', async () => {
    const { limiter, mend } = await refusing({ onStoreError: 'memory' });
    const { reservationId } = await limiter.reserve({ ...api, hold: '1h' });
    await mend();
    expect(await limiter.settle(reservationId, 2)).toEqual({ status: 'settled' });
    expect(await usedOf(limiter, api)).toBe(0);
  });

  test.each(['allow', 'memory'])('%s never guesses at a counter', async (onStoreError) => {
    const { limiter } = await refusing({ onStoreError });
    const credit = limiter.counter({ name: 'credit', lower: -10, upper: 10 });
    expect(await limiter.consume([api, { counter: credit, key: 'ann' }])).toMatchObject({
      allowed: false,
      reason: 'store-error',
    });
    await expect(credit.add('ann', 1)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  });

  test('a shadow limit refuses no one', async () => {
    const { limiter } = await refusing();
    expect(await limiter.consume({ ...api, shadow: true })).toMatchObject({ allowed: true, degraded: true });
  });
});

test('each failed request gives a storeError event, with the names of its limits', async () => {
  const { limiter } = await refusing();
  const events = [];
  limiter.on('storeError', ({ code }, limits) => events.push([code, limits]));
  await times(2, () => limiter.consume([api, { ...api, name: 'daily' }]));
  await expect(limiter.reset(api)).rejects.toThrow('OOM');
  expect(events).toEqual([
    ['STORE_UNAVAILABLE', ['api', 'daily']],
    ['STORE_UNAVAILABLE', ['api', 'daily']],
    ['STORE_UNAVAILABLE', []],
  ]);
});

test('an outage gives one warning, and the next outage another', async () => {
  const { server, limiter, mend } = await refusing({ timeout: 500 });
  for (let index = 0; index < 5; index++) await Promise.all([limiter.consume(api), limiter.ready()]).catch(String);
  // Reads work on a full server, and do not end its outage.
  await limiter.peek(api);
  await limiter.consume(api);
  expect(limiter.warnings).toEqual([{ code: 'STORE_OUTAGE', message: expect.stringContaining('OOM') }]);

  await mend();
  await eventually(() => limiter.reset(api));
  server.signal('SIGSTOP');
  for (let index = 0; index < 5; index++) await limiter.consume(api);
  expect(limiter.warnings.slice(1)).toEqual([{ code: 'STORE_OUTAGE', message: 'Redis did not answer within 500 ms' }]);
});

describe('a refusal by Redis is a store error that names its cause', () => {
  test.each([
    ['OOM', 'out of memory (OOM)', ['CONFIG SET maxmemory 1', 'CONFIG SET maxmemory 0']],
    ['NOPERM for a command', '(NOPERM)', ['ACL SETUSER default -evalsha', 'ACL SETUSER default +evalsha']],
    ['NOPERM inside the script', '(NOPERM)', ['ACL SETUSER default -set', 'ACL SETUSER default +set']],
    ['NOPERM for the keys', '(NOPERM)', ['ACL SETUSER default resetkeys ~other:*', 'ACL SETUSER default allkeys']],
  ])('%s', async (_, cause, [harm, mend]) => {
    const server = await rig.server();
    const limiter = await rig.ready(server.url, { timeout: '1h' });
    await limiter.consume(api);
    await server.admin.call(...harm.split(' '));
    expect(await limiter.consume(api)).toMatchObject({ reason: 'store-error' });
    expect(limiter.errors).toMatchObject([{ code: 'STORE_UNAVAILABLE', message: expect.stringContaining(cause) }]);
    expect(limiter.errors[0].message).not.toContain('default');
    await server.admin.call(...mend.split(' '));
    expect((await limiter.consume(api)).limits[0].used).toBe(2);
  });

  test('a primary that becomes a replica gives 503, never 429, and recovers without a restart', async () => {
    const [server, primary] = [await rig.server(), await rig.server()];
    const limiter = await rig.ready(server.url);
    const app = express()
      .use(rateLimit({ limiter, ...api, key: () => 'ann' }))
      .get('/', (_, res) => res.end());
    await server.admin.replicaof('127.0.0.1', primary.port);
    const { status, headers, body } = await request(app).get('/');
    expect([status, headers['retry-after'], body.type]).toEqual([
      503,
      '1',
      'https://iana.org/assignments/http-problem-types#temporary-reduced-capacity',
    ]);
    expect(limiter.errors[0].message).toContain('read-only replica (READONLY)');
    await server.admin.replicaof('NO', 'ONE');
    expect((await request(app).get('/')).status).toBe(200);
  });
});
