import { useCluster } from '../support/cluster-rig';
import { admitted, inTurn, times } from '../support/stores';
import { limiterWith, ManualTimers } from '../support/timers';

const rig = useCluster();
const degraded = (decisions) => decisions.filter((decision) => decision.degraded).length;

/** With `blockFor`, a decision is committed across slots, and 256 are under way at once. Without, it is charged in turn. */
const HELD = { blockFor: '1h' };
const PLAIN = {};

/** A limiter with a timeout of 1,000 ms that pass by hand. A login has a limit on shard 0 and another on shard 1. */
async function logins(kind, { client = 'ioredis 6', onStoreError = 'allow' } = {}) {
  const timers = new ManualTimers();
  const limiter = limiterWith(timers, await rig.clusterClient(client), { onStoreError });
  const warnings = [];
  limiter.on('warning', ({ code }) => warnings.push(code));
  const tags = [0, 1].map((shard) => rig.cluster.keyOn(shard));
  const limitOf = (shard, stem, limit) => ({
    name: `login${shard}`,
    limit,
    key: stem ? rig.cluster.keyOn(shard, stem) : tags[shard],
    ...kind,
    window: '1h',
    align: 'first-hit',
  });
  const login = (limit, { user = '', account = '', cost = 1 } = {}) =>
    limiter.consume([{ ...limitOf(0, user, limit), cost }, limitOf(1, account, 1e6)]);
  await timers.during(login(1, { user: 'warm-up' }));
  return {
    timers,
    warnings,
    login,
    /** Those under way are answered with too little time left for any other to start. */
    answerLate: () => limiter.on('call', () => Object.assign(timers, { time: 1800 })),
    /** The process is held up for a whole timeout, and what leaves after that times out before any reply can come. */
    async stall() {
      timers.time += 1100;
      // ioredis has written its full batches already, and they are answered meanwhile.
      if (client === 'ioredis 6') await inTurn(2, () => rig.onEach(({ admin }) => admin.ping()));
      timers.advance(10);
    },
  };
}

describe('a flood across slots', () => {
  test('earns no pass under "allow", and others go ahead of it, though they share a limit with it', async () => {
    const { timers, warnings, login } = await logins(HELD);
    const flood = times(10_000, () => login(100));
    const others = await timers.during(Promise.all([login(0, { user: 'spent' }), login(1, { user: 'fresh' })]));
    expect(others).toMatchObject([false, true].map((allowed) => ({ allowed, degraded: false })));
    timers.time += 800;
    const decisions = await timers.during(flood);
    expect(degraded(decisions)).toBeGreaterThan(5000);
    expect([admitted(decisions), warnings]).toEqual([100, ['STORE_OVERLOADED']]);
  });

  test.each(['allow', 'memory'])('earns none under "%s" when even its first waiters are shed', async (onStoreError) => {
    const { timers, login, answerLate } = await logins(HELD, { onStoreError });
    answerLate();
    const decisions = await timers.during(times(1000, () => login(1e5)));
    expect([admitted(decisions), degraded(decisions)]).toEqual([256, 744]);
  });

  test('earns none by trying another account each time', async () => {
    const { timers, login, answerLate } = await logins(HELD);
    answerLate();
    const decisions = await timers.during(times(1000, (index) => login(500, { account: `a${index}-` })));
    expect([admitted(decisions), degraded(decisions)]).toEqual([256, 744]);
  });

  test('earns none that way on a large limit that is spent', async () => {
    const { timers, login, answerLate } = await logins(HELD);
    await timers.during(login(1e5, { cost: 1e5 }));
    answerLate();
    const decisions = await timers.during(times(1000, (index) => login(1e5, { account: `a${index}-` })));
    expect([admitted(decisions), degraded(decisions)]).toEqual([0, 744]);
  });

  describe.each([
    ['held', HELD],
    ['plain', PLAIN],
  ])('of %s limits', (_, kind) => {
    test.each([
      ['ioredis 6', 1000],
      ['redis 6', 1000],
      ['redis 6', 40],
    ])('earns none when this process stalls, with %s and %d calls', async (client, count) => {
      const { timers, warnings, login, stall } = await logins(kind, { client });
      const flood = times(count, () => login(0));
      await stall();
      const decisions = await timers.during(flood, 1);
      expect(degraded(decisions)).toBeGreaterThan(count / 2);
      expect([admitted(decisions), warnings]).toEqual([0, ['STORE_OVERLOADED']]);
    });

    test.each([0, 1])('follows onStoreError like any other call while shard %d is not answering', async (shard) => {
      const { timers, warnings, login } = await logins(kind);
      rig.cluster.servers[shard].signal('SIGSTOP');
      try {
        const flood = times(1000, () => login(1e5));
        timers.endTurn();
        // No time passes until the other shard has answered.
        await timers.during(inTurn(20, () => rig.cluster.servers[1 - shard].admin.ping()).then(() => timers.endTurn()));
        const decisions = await timers.during(flood, 10);
        expect([admitted(decisions), degraded(decisions)]).toEqual([1000, 1000]);
        expect(warnings).toContain('STORE_OUTAGE');
      } finally {
        rig.cluster.servers[shard].signal('SIGCONT');
      }
    });
  });
});

test('what is shed of many users who share a limit with room follows onStoreError, with a warning', async () => {
  const { timers, warnings, login, answerLate } = await logins(HELD);
  answerLate();
  const decisions = await timers.during(times(1000, (index) => login(0, { user: `user${index}-` })));
  expect([admitted(decisions), degraded(decisions), warnings]).toEqual([744, 744, ['STORE_OVERLOADED']]);
});
