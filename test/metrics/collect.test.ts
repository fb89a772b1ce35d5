import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { Registry, register } from 'prom-client';
import * as opentelemetry from 'tallygate/opentelemetry';
import * as prometheus from 'tallygate/prometheus';
import { ENGINE } from '../../packages/core/src/limiter/engine';
import { eventually } from '../support/faults';
import { createClock, times, useLimiters, useRedis } from '../support/stores';

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

/** Each library gives a metric's series as `{ 'label values': value }`, under its OpenTelemetry name. */
const LIBRARIES = {
  prometheus() {
    const registry = new Registry();
    const values = async (name) => (await registry.getSingleMetric(name.replaceAll('.', '_')).get()).values;
    return {
      collect: (limiter) => prometheus.collectMetrics(limiter, { registry }),
      series: async (name) => (await values(`${name}_total`)).map(({ labels, value }) => [labels, value]),
      async histogram(name, unit = '') {
        const all = await values(name + unit);
        const part = (suffix) => all.find(({ metricName }) => metricName.endsWith(suffix)).value;
        return { count: part('_count'), sum: part('_sum'), edges: all.map(({ labels }) => labels.le) };
      },
      gauge: async (name) => (await values(name))[0].value,
      gauges: async (name) => (await values(name)).map(({ labels, value }) => [labels, value]),
      dump: () => registry.metrics(),
    };
  },
  opentelemetry() {
    const reader = new Reader();
    const meterProvider = new MeterProvider({ readers: [reader] });
    const all = async () => (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
    const points = async (name) => (await all()).find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
    return {
      collect: (limiter) => opentelemetry.collectMetrics(limiter, { meterProvider }),
      series: async (name) => (await points(name)).map(({ attributes, value }) => [attributes, value]),
      async histogram(name) {
        const [{ value }] = await points(name);
        return { count: value.count, sum: value.sum, edges: value.buckets.boundaries };
      },
      gauge: async (name) => (await points(name))[0].value,
      gauges: async (name) => (await points(name)).map(({ attributes, value }) => [attributes, value]),
      dump: async () => JSON.stringify(await all()),
    };
  },
};

const redis = useRedis();
const make = useLimiters(() => ({ clock: createClock() }));
const api = { name: 'api', limit: 2, window: '1m', key: 'alice' };

describe.each(Object.keys(LIBRARIES))('collectMetrics for %s', (name) => {
  function setUp(options = {}) {
    const library = LIBRARIES[name]();
    const limiter = make(options);
    limiter.on('warning', () => undefined);
    const series = async (metric) =>
      Object.fromEntries(
        (await library.series(`tallygate.${metric}`)).map(([labels, value]) => [
          Object.values(labels).join(' '),
          value,
        ]),
      );
    const counts = async (metric) =>
      Object.fromEntries(Object.entries(await series(metric)).filter(([, value]) => value));
    return { ...library, limiter, series, counts, stop: library.collect(limiter) };
  }

  test('counts each limit of a decision by what it said, and no peek', async () => {
    const { limiter, counts } = setUp();
    const limits = [api, { ...api, name: 'roomy', limit: 9 }, { ...api, name: 'trial', limit: 1, shadow: true }];
    await times(3, () => limiter.consume(limits));
    await limiter.peek(limits);
    expect(await counts('decisions')).toEqual({
      'api allowed': 2,
      'api refused': 1,
      'roomy allowed': 3,
      'trial allowed': 1,
      'trial shadow-refused': 2,
    });
  });

  test('starts the series that alerts watch at zero', async () => {
    const { limiter, series } = setUp();
    expect(await series('store.errors')).toEqual({ STORE_UNAVAILABLE: 0, STORE_FULL: 0, CORRUPT_VALUE: 0 });
    await limiter.consume(api);
    expect(await series('decisions')).toEqual({
      'api allowed': 1,
      'api refused': 0,
      'api shadow-refused': 0,
      'api error': 0,
    });
    expect(await series('degraded_decisions')).toEqual({ 'api allowed': 0, 'api refused': 0 });
  });

  test.each([
    ['deny', { 'api refused': 3 }],
    ['allow', { 'api allowed': 3 }],
    ['memory', { 'api allowed': 2, 'api refused': 1 }],
  ])('counts a decision that onStoreError %s made once, as an error', async (onStoreError, degraded) => {
    const { limiter, counts } = setUp({ redis: redis.server.url, onStoreError });
    await redis.server.admin.config('SET', 'maxmemory', '1');
    await times(3, () => limiter.consume(api)).finally(() => redis.server.admin.config('SET', 'maxmemory', '0'));
    expect(await counts('decisions')).toEqual({ 'api error': 3 });
    expect(await counts('degraded_decisions')).toEqual(degraded);
    expect(await counts('store.errors')).toEqual({ STORE_UNAVAILABLE: 3 });
  });

  test('counts a corrupt value as an error that is not degraded', async () => {
    const { limiter, counts } = setUp({ redis: redis.server.url, prefix: name });
    const counter = limiter.counter({ name: 'stock' });
    await redis.server.admin.set(`${name}:1:{sku}:stock`, 'abc');
    await expect(limiter.consume({ counter, key: 'sku' })).rejects.toMatchObject({ code: 'CORRUPT_VALUE' });
    await expect(counter.get('sku')).rejects.toMatchObject({ code: 'CORRUPT_VALUE' });
    expect(await counts('decisions')).toEqual({ 'stock error': 1 });
    expect(await counts('counter.operations')).toEqual({ 'stock get error': 1 });
    expect(await counts('store.errors')).toEqual({ CORRUPT_VALUE: 2 });
    expect(await counts('degraded_decisions')).toEqual({});
  });

  test('counts counter operations by status', async () => {
    const { limiter, counts } = setUp();
    const points = limiter.counter({ name: 'points', upper: 10, mustExist: true });
    await points.add('a', 1);
    await times(2, () => points.set('a', 5, { ifAbsent: true }));
    await times(2, () => points.add('a', 1, { idempotencyKey: 'once' }));
    await points.add('a', 9);
    await points.add('a', 9, { policy: 'clamp' });
    await points.reset('a');
    expect(await counts('counter.operations')).toEqual({
      'points add missing': 1,
      'points set ok': 1,
      'points set exists': 1,
      'points add ok': 1,
      'points add replayed': 1,
      'points add exhausted': 1,
      'points add clamped': 1,
      'points reset ok': 1,
    });
  });

  test('gives each limit that refuses its own reason, so missing stock is not sold out', async () => {
    const { limiter, counts } = setUp();
    const counter = limiter.counter({ name: 'stock', mustExist: true });
    await counter.set('sold', 0);
    const spent = { ...api, limit: 0 };
    await limiter.consume([
      { counter, key: 'sold' },
      { counter, key: 'lost' },
      { ...api, name: 'roomy' },
    ]);
    await limiter.consume([
      { counter, key: 'sold' },
      { ...spent, shadow: true },
    ]);
    expect(await counts('refusals')).toEqual({ 'stock exhausted': 2, 'stock missing': 1 });
  });

  test('counts how reservations end, and no repeat that it can tell', async () => {
    let now = Date.UTC(2030, 0);
    const { limiter, counts } = setUp({ clock: () => now });
    const tokens = { name: 'tokens', limit: 99, window: 'day', key: 'a', hold: '1m', settleWithin: '1m' };
    const [settled, cancelled, refunded, late, missed] = await times(6, () => limiter.reserve(tokens));
    await limiter.amend(settled.reservationId, { costs: 2 });
    await times(2, () => limiter.settle(settled.reservationId));
    await times(2, () => limiter.cancel(cancelled.reservationId));
    await refunded.refund();
    now += 90_000;
    await limiter.settle(late.reservationId);
    now += 600_000;
    await limiter.settle(missed.reservationId);
    await limiter.run({ name: 'jobs', algorithm: 'concurrency', limit: 1, hold: '1m', key: 'a' }, () => 1);
    expect(await counts('reservations')).toEqual({
      'tokens opened': 6,
      'tokens settled': 1,
      'tokens cancelled': 2,
      'tokens late': 1,
      'tokens missed': 1,
    });
  });

  test('counts waits by how they end', async () => {
    const { limiter, counts, histogram } = setUp();
    const daily = { ...api, limit: 1, window: '36500d' };
    await limiter.consume(daily, { maxWait: '1s' });
    await limiter.consume(daily, { maxWait: '1s' });
    await limiter.consume(daily);
    expect(await counts('waits')).toEqual({ 'api allowed': 1, 'api refused': 1 });
    expect((await histogram('tallygate.wait.duration', '_seconds')).count).toBe(2);
  });

  test('shows the backlog, with the jobs from before it was called, until it is stopped', async () => {
    const { limiter, collect, gauges, stop } = setUp();
    const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1h', key: 'ann' };
    const backlog = async () =>
      Object.fromEntries((await gauges('tallygate.backlog')).map(([{ limit, state }, n]) => [`${limit} ${state}`, n]));
    const finishers = [];
    const jobs = times(3, () => limiter.run(slots, () => new Promise((resolve) => finishers.push(resolve))));
    await eventually(async () => expect(await backlog()).toEqual({ 'slots waiting': 2, 'slots running': 1 }));
    stop();
    stop();
    expect(await backlog()).toEqual({ 'slots waiting': 0, 'slots running': 0 });
    collect(limiter);
    expect(await backlog()).toEqual({ 'slots waiting': 2, 'slots running': 1 });
    for (const job of [0, 1, 2]) await eventually(() => finishers[job]());
    await jobs;
    expect(await backlog()).toEqual({ 'slots waiting': 0, 'slots running': 0 });
  });

  test('follows a step that waits for Redis, and counts it once it is given up', async () => {
    const { limiter, counts, gauge } = setUp({ redis: redis.server.url, prefix: `steps-${name}`, timeout: '1s' });
    await eventually(async () => expect((await limiter.peek(api)).degraded).toBe(false));
    await redis.server.admin.client('PAUSE', 20_000, 'WRITE');
    try {
      await limiter.consume(api, { idempotencyKey: 'unheard' });
      expect(await gauge('tallygate.unfinished_steps')).toBe(1);
      expect(await counts('shed_requests')).toEqual({});
      await limiter.close();
      await eventually(async () => expect(await counts('abandoned_steps')).toEqual({ '': 1 }));
      expect(await gauge('tallygate.unfinished_steps')).toBe(0);
    } finally {
      await redis.server.admin.client('UNPAUSE');
    }
  });

  test('counts the script calls that Redis ran, with their reloads, sizes and seconds', async () => {
    const { admin } = redis.server;
    await admin.script('FLUSH');
    await admin.config('RESETSTAT');
    const startedAt = performance.now();
    const { limiter, counts, histogram } = setUp({ redis: redis.server.url });
    await times(20, () => limiter.consume(api));
    await limiter.close();
    const stats = await admin.info('commandstats');
    const [calls, reloads] = ['evalsha', 'eval'].map((command) => Number(stats.match(`_${command}:calls=(\\d+)`)[1]));

    expect(await counts('script.calls')).toEqual({ '': calls });
    expect(await counts('script.reloads')).toEqual({ '': reloads });
    // A call that a stall made late is sent again, whole.
    const sizes = await histogram('tallygate.batch.size');
    expect(sizes.sum / sizes.count).toBe(20);
    const duration = await histogram('tallygate.store.duration', '_seconds');
    expect(duration.count).toBe(calls);
    expect(duration.edges).toContain(0.01);
    expect(duration.sum).toBeGreaterThan(0);
    expect(duration.sum / calls).toBeLessThan((performance.now() - startedAt) / 1000);
  });

  test('puts no key, partition or idempotency key in a label', async () => {
    const { limiter, dump } = setUp({ redis: redis.server.url });
    await limiter.consume({ ...api, key: 'private-1', partition: 'private-2' }, { idempotencyKey: 'private-3' });
    await limiter.counter({ name: 'points' }).add('private-4', 1);
    expect(await dump()).toMatch(/"api".*"points"/s);
    expect(await dump()).not.toContain('private');
  });

  test('gathers the names past the 400th under one label', async () => {
    const { limiter, counts } = setUp();
    await times(403, (index) => limiter.counter({ name: `counter-${index}` }).get('a'));
    await times(403, (index) => limiter.consume({ ...api, name: `limit-${index}` }));
    const [decisions, operations] = [await counts('decisions'), await counts('counter.operations')];
    expect([Object.keys(decisions).length, decisions['(other) allowed']]).toEqual([401, 3]);
    expect([Object.keys(operations).length, operations['(other) get ok']]).toEqual([401, 3]);
  });

  test('adds two limiters up, and refuses to count one twice', async () => {
    const { limiter, collect, counts } = setUp();
    const second = make();
    collect(second);
    expect(() => collect(limiter)).toThrow('collectMetrics was called twice');
    await Promise.all([limiter.consume(api), second.consume(api)]);
    expect(await counts('decisions')).toEqual({ 'api allowed': 2 });
  });

  test('leaves no listener once stopped, and can start again', async () => {
    const { limiter, collect, counts, stop } = setUp();
    stop();
    await limiter.consume(api);
    const { listeners, watchers } = limiter[ENGINE].events;
    expect([...Object.values({ ...listeners, warning: [] }).flat(), ...watchers]).toEqual([]);
    collect(limiter);
    await limiter.consume(api);
    expect(await counts('decisions')).toEqual({ 'api allowed': 1 });
  });

  test('counts on, and breaks no request, beside a listener that throws', async () => {
    const { limiter, collect, counts, stop } = setUp();
    stop();
    limiter.on('decision', () => {
      throw new Error('broken');
    });
    collect(limiter);
    expect((await limiter.consume(api)).allowed).toBe(true);
    expect(await counts('decisions')).toEqual({ 'api allowed': 1 });
  });
});

test('a name with quotes and line breaks stays inside its Prometheus label', async () => {
  const [limiter, registry] = [make(), new Registry()];
  prometheus.collectMetrics(limiter, { registry });
  await limiter.consume({ ...api, name: 'a"}\nb\\' });
  expect(await registry.metrics()).toContain('tallygate_decisions_total{limit="a\\"}\\nb\\\\",outcome="allowed"} 1\n');
});

test('an SDK that starts after collectMetrics gets what follows, and no gauge goes below 0', async () => {
  const [limiter, reader] = [make(), new Reader()];
  opentelemetry.collectMetrics(limiter);
  const slot = { name: 'jobs', algorithm: 'concurrency', limit: 1, hold: '1m', key: 'ann' };
  await limiter.run(slot, () => metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] })));
  await limiter.consume(api);
  const [{ metrics: all }] = (await reader.collect()).resourceMetrics.scopeMetrics;
  metrics.disable();
  const pointsOf = (name) => all.find(({ descriptor }) => descriptor.name === `tallygate.${name}`).dataPoints;
  expect(pointsOf('decisions')).toContainEqual(
    expect.objectContaining({ attributes: { limit: 'api', outcome: 'allowed' }, value: 1 }),
  );
  expect(new Set(pointsOf('backlog').map(({ value }) => value))).toEqual(new Set([0]));
});

test('without options, the global registry and meter provider are used', async () => {
  const [limiter, reader] = [make(), new Reader()];
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  prometheus.collectMetrics(limiter);
  opentelemetry.collectMetrics(limiter);
  await limiter.consume(api);
  expect(await register.metrics()).toContain('tallygate_decisions_total{limit="api",outcome="allowed"} 1\n');
  expect((await reader.collect()).resourceMetrics.scopeMetrics.map(({ scope }) => scope.name)).toEqual(['tallygate']);
});

test.each([
  [() => prometheus.collectMetrics({}), 'limiter (an object) is not valid'],
  [() => prometheus.collectMetrics(make(), { register }), '"register" is not an option of collectMetrics'],
  [() => prometheus.collectMetrics(make(), { registry: null }), 'registry null is not valid'],
  [() => opentelemetry.collectMetrics(make(), { meterProvider: {} }), 'meterProvider (an object) is not valid'],
])('bad input gets a coded error: %#', (call, message) => {
  expect(call).toThrow(expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(message) }));
});
