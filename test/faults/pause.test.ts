import { eventually, LONG, useRig } from '../support/faults';

const rig = useRig();
const vendor = { name: 'vendor', key: 'all', limit: 10, ...LONG };

test.each(['deny', 'allow', 'memory'])(
  'under onStoreError %s, a pause in an outage holds here, and spreads once Redis is back',
  async (onStoreError) => {
    const server = await rig.server();
    const limiter = await rig.ready(server.url, { prefix: 'tg', timeout: 200, onStoreError });
    await limiter.consume(vendor);
    await server.kill();
    expect(await limiter.pause(vendor, '1h')).toBeGreaterThan(3_590_000);
    expect(limiter.errors.map(({ code }) => code)).toContain('STORE_UNAVAILABLE');
    expect(await limiter.consume(vendor)).toMatchObject({ reason: 'blocked', degraded: true });
    await server.boot();
    await eventually(async () => expect(await server.admin.zcard('tg:1:{~}:~overrides:ends')).toBe(1));
    const { reason, retryAfterMs } = await rig.limiter(server.url, { prefix: 'tg' }).consume(vendor);
    expect(reason).toBe('blocked');
    expect(retryAfterMs).toBeLessThan(3_600_000 - 200);
  },
);

test('headers that ask for no pause, and an unblock with none to lift, store nothing', async () => {
  const server = await rig.server();
  const limiter = rig.limiter(server.url);
  expect(await limiter.pause(vendor, new Response('ok'))).toBe(0);
  await limiter.unblock(vendor);
  expect(await server.admin.keys('*~overrides*')).toEqual([]);
});
