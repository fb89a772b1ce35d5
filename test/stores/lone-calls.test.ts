/** A lone call on the server's clock has a short form of its own, which the tests with an injected clock never take. */
import { setTimeout as sleep } from 'node:timers/promises';
import { scriptCalls, useRig } from '../support/faults';
import { inTurn } from '../support/stores';

const HOUR = 3_600_000;
const rig = useRig();
const api = { name: 'api', limit: 2, key: 'ann', window: '1h' };

async function setUp() {
  // No clock can be injected here, so a test waits out the end of the hour.
  const leftMs = HOUR - (Date.now() % HOUR);
  if (leftMs < 5000) await sleep(leftMs + 100);
  const server = await rig.server();
  const proxy = await rig.proxy(server);
  const limiter = await rig.ready(proxy.url);
  const consume = async (limit = api) => {
    const { allowed, limits } = await limiter.consume(limit);
    return [allowed, limits[0].used];
  };
  const key = async () => (await server.admin.keys('*{ann}:api*'))[0];
  return { server, admin: server.admin, proxy, limiter, consume, key };
}

test('it admits up to the limit, in one call each, and a refusal leaves nothing', async () => {
  const { server, admin, consume, key } = await setUp();
  const before = await scriptCalls(server);
  expect(await inTurn(4, () => consume())).toEqual([1, 2, 2, 2].map((used, index) => [index < 2, used]));
  expect((await scriptCalls(server)) - before).toBe(4);
  expect(await admin.get(await key())).toBe('2');
  expect(await admin.pttl(await key())).toBeGreaterThan(0);
  expect(await admin.keys('*{ann}:~call:*')).toHaveLength(2);
});

test('it takes three commands', async () => {
  const { admin, consume } = await setUp();
  await consume();
  await admin.config('RESETSTAT');
  await consume();
  const commands = [...(await admin.info('commandstats')).matchAll(/cmdstat_(\w+):calls=1,/g)].map(([, name]) => name);
  expect(commands.filter((name) => name !== 'config').sort()).toEqual(['evalsha', 'incrby', 'set', 'time']);
});

test('a copy that arrives after its resend is not charged again', async () => {
  const { admin, proxy, consume, key } = await setUp();
  proxy.delayRequest();
  expect(await consume()).toEqual([true, 1]);
  await proxy.deliver();
  expect(await admin.get(await key())).toBe('1');
});

test('after a lost reply, the resend gets the first result', async () => {
  const { proxy, consume } = await setUp();
  proxy.loseReply();
  expect(await inTurn(3, () => consume())).toEqual([1, 2, 2].map((used, index) => [index < 2, used]));
});

test('a value with a grant or a hold in it is counted in full', async () => {
  const { server, consume, key } = await setUp();
  await consume();
  const other = await rig.ready(server.url, { prefix: (await key()).split(':')[0] });
  await other.grant(api, 2);
  await other.reserve({ ...api, hold: '1h' });
  expect(await inTurn(3, () => consume())).toEqual([3, 4, 4].map((used, index) => [index < 2, used]));
});

test.each(['-3', 'many', '9007199254740992'])('the stored value %s is an error, and stays as it is', async (text) => {
  const { admin, consume, key } = await setUp();
  await consume();
  await admin.set(await key(), text);
  await expect(consume()).rejects.toMatchObject({ code: expect.stringMatching(/CORRUPT_VALUE|INVALID_OPTION/) });
  expect(await admin.get(await key())).toBe(text);
});

test('it does not shorten the life of a key that has come back to 0', async () => {
  const { admin, limiter, consume, key } = await setUp();
  await (await limiter.consume({ ...api, algorithm: 'sliding' })).refund();
  const before = await admin.pttl(await key());
  await consume();
  expect(await admin.pttl(await key())).toBeGreaterThan(before - 60_000);
});
