/** A limiter that cannot read the overrides in time. */
import { setTimeout as sleep } from 'node:timers/promises';
import { TallygateStore } from 'tallygate/express-rate-limit';
import { LOGIN } from '../support/acl';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG, within } from '../support/faults';
import { admitted } from '../support/stores';

const rig = useCluster();
const api = { name: 'api', limit: 1000, key: 'ann', ...LONG };
const OUTAGE = { allowed: false, degraded: true, reason: 'store-error' };

async function serverWithBan() {
  const server = await rig.server();
  const support = rig.limiter(server.url, { prefix: 'tg' });
  await support.override({ key: 'ann' }, { limit: 0 });
  return { server, support };
}

/** Asks every 50 ms, with many calls in flight, until one is refused for the ban. */
async function askUntilBlocked(limiter, limit = api) {
  const asked = [];
  let isBlocked = false;
  while (!isBlocked && asked.length < 300) {
    const decision = limiter.consume(limit);
    decision.then(({ reason }) => (isBlocked ||= reason === 'blocked'));
    asked.push(decision);
    await sleep(50);
  }
  const decisions = await Promise.all(asked);
  return { admitted: admitted(decisions), isBlocked };
}

test('a new process that is 800 ms from Redis never admits a banned key', async () => {
  const proxy = await rig.proxy((await serverWithBan()).server);
  proxy.roundTripMs = 800;
  const limiter = rig.limiter(proxy.url, { prefix: 'tg', timeout: undefined });
  expect(await askUntilBlocked(limiter)).toEqual({ admitted: 0, isBlocked: true });
});

describe('on a Cluster that is 800 ms away', () => {
  const far = useCluster({ proxied: true });

  test('a new process never admits a banned key', async () => {
    await (await far.connect('redis 6', { prefix: 'tg' })).override({ key: 'ann' }, { limit: 0 });
    const client = await far.clusterClient('redis 6');
    for (const proxy of far.cluster.proxies) proxy.roundTripMs = 800;
    const limiter = far.limiter(client, { prefix: 'tg', timeout: undefined });
    expect(await askUntilBlocked(limiter)).toEqual({ admitted: 0, isBlocked: true });
  });
});

test('a process that has been idle since before a ban never admits the key', async () => {
  const { server, support } = await serverWithBan();
  const proxy = await rig.proxy(server);
  const limiter = rig.limiter(proxy.url, { prefix: 'tg', timeout: undefined });
  await eventually(() => limiter.ready());
  await support.override({ key: 'bob' }, { limit: 0 });
  proxy.roundTripMs = 800;
  await sleep(2000);
  expect(await askUntilBlocked(limiter, { ...api, key: 'bob' })).toEqual({ admitted: 0, isBlocked: true });
});

test('the first calls have their whole timeout for a slow start, and keep their order', async () => {
  const { server } = await serverWithBan();
  server.signal('SIGSTOP');
  const limiter = rig.limiter(server.url, { prefix: 'tg', timeout: 4000 });
  const bob = { ...api, key: 'bob' };
  const calls = [limiter.consume(api), limiter.consume(bob), limiter.grant(bob, 5), limiter.close()];
  await sleep(3100);
  server.signal('SIGCONT');
  const [banned, served] = await Promise.all(calls);
  expect([banned.reason, served]).toMatchObject(['blocked', { allowed: true, limits: [{ limit: 1000 }] }]);
});

describe('under an ACL that hides the overrides', () => {
  async function start(options = {}) {
    const { server } = await serverWithBan();
    const { username, password } = LOGIN;
    await server.admin.acl('SETUSER', username, 'on', `>${password}`, '+@all', '~tg:1:{[^~]*', '~tg:*:~[^o]*');
    const url = server.url.replace('//', `//${username}:${password}@`);
    return { server, limiter: rig.limiter(url, { prefix: 'tg', ...options }) };
  }

  test('a decision is a store error at once that says why, counters work, and it mends with the ACL', async () => {
    const { server, limiter } = await start({ timeout: '1m' });
    const stock = limiter.counter({ name: 'stock' });
    const [decision, added] = await Promise.all([limiter.consume(api), stock.add('sku', 5)]);
    expect([decision, added]).toMatchObject([OUTAGE, { ok: true, value: 5 }]);
    expect((await limiter.consume({ counter: stock, key: 'sku' })).allowed).toBe(true);
    const message = expect.stringMatching(/overrides are not read yet.*NOPERM/);
    expect([limiter.errors, limiter.warnings]).toMatchObject([[{ message }], [{ code: 'STORE_OUTAGE', message }]]);

    const store = new TallygateStore({ limiter, name: 'api' });
    store.init({ windowMs: 1000 });
    for (const call of [() => limiter.ready(), () => store.increment('ann')]) {
      await expect(call()).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE', message });
    }
    await server.admin.acl('SETUSER', LOGIN.username, '~tg:*');
    expect(await limiter.consume(api)).toMatchObject({ reason: 'blocked', degraded: false });
  });

  test.each(['allow', 'memory'])('onStoreError %s decides, and Redis counts nothing', async (onStoreError) => {
    const { server, limiter } = await start({ onStoreError });
    expect(await limiter.consume({ ...api, key: 'bob' })).toMatchObject({ allowed: true, degraded: true });
    expect(await server.admin.keys('*{bob}*')).toEqual([]);
  });
});

test('on Cluster, a new process refuses while the shard of the overrides hangs, and an old one goes on', async () => {
  const old = await rig.connect('redis 6', { prefix: 'tg', timeout: '1s' });
  await eventually(() => old.ready());
  await old.override({ key: 'any' }, { limit: 1 });
  const shard = (await rig.onEach(({ admin }) => admin.keys('*~overrides'))).findIndex((keys) => keys.length > 0);
  const banned = { ...api, key: rig.cluster.keyOn((shard + 1) % 3) };
  const free = { ...api, key: rig.cluster.keyOn((shard + 2) % 3) };
  await old.override({ key: banned.key }, { limit: 0 });
  const client = await rig.clusterClient('redis 6');
  const fresh = await rig.whilePaused(shard, async () => {
    const limiter = rig.limiter(client, { prefix: 'tg', timeout: 400 });
    for (let turn = 0; turn < 5; turn++) expect(await within(450, limiter.consume(banned))).toMatchObject(OUTAGE);
    await eventually(async () => expect(await old.consume(free)).toMatchObject({ allowed: true, degraded: false }));
    return limiter;
  });
  await eventually(async () => expect((await fresh.consume(banned)).reason).toBe('blocked'));
});
