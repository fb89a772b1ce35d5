import fc from 'fast-check';
import { BATCH_SCRIPT } from '../../packages/redis/src/wire/script.generated';
import { anyProgram, COUNTERS, interpreter } from '../properties/steps';
import { documentedAcl, LOGIN } from '../support/acl';
import { CLIENTS } from '../support/clients';
import { useRig } from '../support/faults';
import { seeded } from '../support/property';
import { createClock, linesOf, storedUsage } from '../support/stores';

const rig = useRig();
const [setUser, forIoRedis, , forJournals] = documentedAcl();

async function guarded() {
  const server = await rig.server();
  await server.admin.acl(...setUser);
  return server;
}

test('the documented ACL allows the script and the commands in it, and no others', () => {
  const called = [...BATCH_SCRIPT.matchAll(/(?:call|try|write)_?\(\s*'([A-Z]+)'/g)].map(
    ([, name]) => `+${name.toLowerCase()}`,
  );
  const allowed = [...setUser, ...forJournals].filter((rule) => rule.startsWith('+'));
  expect(new Set(allowed)).toEqual(new Set(['+eval', '+evalsha', ...called]));
});

function limiterOn(server, clock = createClock()) {
  return rig.limiter(server.url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`), { prefix: 'tg', clock });
}

const JOURNALLED = COUNTERS.findIndex(({ journal }) => journal);
const usesJournal = (step) => new RegExp(`"journal"|"counter":${JOURNALLED}\\b`).test(JSON.stringify(step));

test.each([
  ['the released line, but for journals', false],
  ['the line for journals too', true],
])(
  'every verb works under %s',
  async (_, journals) => {
    const server = await guarded();
    if (journals) await server.admin.acl(...forJournals);
    const clock = createClock();
    const limiter = limiterOn(server, clock);
    await fc.assert(
      fc.asyncProperty(anyProgram, async (steps) => {
        await server.admin.flushall();
        const run = interpreter(limiter, clock);
        for (const step of steps) if (journals || !usesJournal(step)) await run(step);
        expect([...limiter.errors, ...limiter.warnings]).toEqual([]);
      }),
      { ...seeded(50), endOnFailure: true },
    );
    expect(await server.admin.client('LIST')).toContain('user=tallygate');
  },
  120_000,
);

test('credit works under the released line', async () => {
  const clock = createClock();
  const limiter = limiterOn(await guarded(), clock);
  const plan = { name: 'tokens', key: 'ann', limit: 5, window: 'day', anchor: '2026-01-01', retain: '9d', rollover: 5 };
  const credits = limiter.credits({ ...plan, credits: true });
  for (const id of 'abc') await credits.add({ id, amount: 10, expiresAt: clock.now + 1000 });
  await (await limiter.consume({ ...plan, credits: true, cost: 35 })).refund();
  expect(await credits.revoke('a')).toBe(10);
  clock.advance(1000);
  await credits.add({ id: 'd', amount: 1 });
  expect((await credits.list()).map(({ expired }) => expired)).toEqual([0, 10, 10, 0]);
  expect(await limiter.usage(plan)).toHaveLength(10);
});

test('a journalled call changes nothing until the line for journals is given', async () => {
  const server = await guarded();
  const limiter = limiterOn(server);
  const plain = { name: 'api', limit: 10, window: 'day', key: 'ann', retain: '1d', notifyAt: [1] };
  const booked = { ...plain, name: 'tokens', journal: true };
  const points = limiter.counter({ name: 'points', retain: '1d', journal: true });
  await limiter.counter({ name: 'points' }).set('ann', 9);
  await limiter.consume({ ...booked, journal: false });
  const before = await storedUsage(server.admin);

  const charge = () => limiter.consume([plain, booked], { idempotencyKey: 'order' });
  expect(await charge()).toMatchObject({ allowed: false, reason: 'store-error' });
  for (const call of [
    () => limiter.release(booked, 1),
    () => limiter.reset(booked),
    () => points.add('ann', 1),
    () => points.set('ann', 1),
    () => points.transfer('ann', 'bob', 1),
    () => points.reset('ann'),
  ]) {
    await expect(call()).rejects.toMatchObject({ name: 'TallygateError' });
  }
  expect(await storedUsage(server.admin)).toEqual(before);
  expect(await limiter.consume(plain)).toMatchObject({ allowed: true, degraded: false });

  await server.admin.acl(...forJournals);
  expect(await charge()).toMatchObject({ allowed: true, replayed: false });
  expect((await linesOf(limiter, booked)).map(({ verb }) => verb)).toEqual(['carried', 'consume']);
});

test.each(CLIENTS.map(({ name }) => name))('%s works under the documented ACL', async (name) => {
  const server = await guarded();
  if (name.startsWith('io')) await server.admin.acl(...forIoRedis);
  const limiter = rig.limiter(await rig.client(name, server, LOGIN), { prefix: 'tg' });
  const decision = await limiter.consume({ name: 'api', limit: 1, window: '1m', key: 'ann' });
  expect(decision).toMatchObject({ allowed: true, degraded: false });
  expect(await server.admin.client('LIST')).toContain('user=tallygate');
});
