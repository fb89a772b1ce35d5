import { useCluster } from '../support/cluster-rig';
import { LONG } from '../support/faults';
import { admitted, inTurn, times } from '../support/stores';
import { limiterWith, ManualTimers } from '../support/timers';

const rig = useCluster();
const degraded = (decisions) => decisions.filter((decision) => decision.degraded).length;

/** A limiter with a timeout of 1,000 ms that pass by hand. With `blockFor`, a decision is held on each slot, then confirmed. */
async function logins(options = {}, client = 'ioredis 6') {
  const timers = new ManualTimers();
  const limiter = limiterWith(timers, await rig.clusterClient(client), { onStoreError: 'allow', ...options });
  const warnings = [];
  limiter.on('warning', ({ code }) => warnings.push(code));
  const limitOf = (shard, stem, limit) => ({
    name: `login${shard}`,
    limit,
    key: rig.cluster.keyOn(shard, stem),
    blockFor: '1h',
    ...LONG,
  });
  const everyone = limitOf(1, 'everyone', 1e6);
  const loginOf = (stem, limit) => {
    const own = limitOf(0, stem, limit);
    return () => limiter.consume([own, everyone]);
  };
  await timers.during(loginOf('warm-up', 1)());
  return { timers, limiter, warnings, loginOf };
}

describe('a flood across slots', () => {
  test('earns no pass under "allow", and others go ahead of it, though they share a limit with it', async () => {
    const { timers, warnings, loginOf } = await logins();
    const flood = times(10_000, loginOf('attacker', 100));
    const others = await timers.during(Promise.all([loginOf('spent', 0)(), loginOf('fresh', 1)()]));
    expect(others).toMatchObject([false, true].map((allowed) => ({ allowed, degraded: false })));
    timers.time += 800;
    const decisions = await timers.during(flood);
    expect(degraded(decisions)).toBeGreaterThan(5000);
    expect([admitted(decisions), warnings]).toEqual([100, ['STORE_OVERLOADED']]);
  });

  test.each(['allow', 'memory'])('earns none under "%s" when even its first waiters are shed', async (onStoreError) => {
    const { timers, limiter, loginOf } = await logins({ onStoreError });
    const flood = times(1000, loginOf('attacker', 100));
    limiter.on('call', () => Object.assign(timers, { time: 1800 }));
    const decisions = await timers.during(flood);
    expect([admitted(decisions), degraded(decisions)]).toEqual([100, 744]);
  });

  test.each(['ioredis 6', 'redis 6'])('earns none when it takes the whole timeout to make, with %s', async (client) => {
    const { timers, loginOf } = await logins({}, client);
    const flood = times(1000, loginOf('attacker', 0));
    timers.time += 1100;
    // ioredis writes at once, so it is answered during the stall. node-redis writes too late for any reply to be in time.
    if (client === 'ioredis 6') await inTurn(2, () => rig.onEach(({ admin }) => admin.ping()));
    timers.advance(10);
    const decisions = await timers.during(flood);
    expect(degraded(decisions)).toBeGreaterThanOrEqual(744);
    expect(admitted(decisions)).toBe(0);
  });

  test('follows onStoreError like any other call while a shard is not answering', async () => {
    const { timers, loginOf } = await logins();
    rig.cluster.servers[0].signal('SIGSTOP');
    try {
      const decisions = await timers.during(times(1000, loginOf('attacker', 100)), 50);
      expect([admitted(decisions), degraded(decisions)]).toEqual([1000, 1000]);
    } finally {
      rig.cluster.servers[0].signal('SIGCONT');
    }
  });
});

test('what is shed of many users who share a limit follows onStoreError, with a warning', async () => {
  const { timers, limiter, warnings, loginOf } = await logins();
  const crowd = times(1000, (index) => loginOf(`user${index}-`, 0)());
  limiter.on('call', () => Object.assign(timers, { time: 1800 }));
  const decisions = await timers.during(crowd);
  expect([admitted(decisions), degraded(decisions), warnings]).toEqual([744, 744, ['STORE_OVERLOADED']]);
});
