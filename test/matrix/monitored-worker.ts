import { once } from 'node:events';
import { createServer } from 'node:http';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { Registry } from 'prom-client';
import { createLimiter } from 'tallygate';
import { collectMetrics as collectWithOpenTelemetry } from 'tallygate/opentelemetry';
import { collectMetrics } from 'tallygate/prometheus';
import { eventually } from '../support/faults';
import { RedisServer } from '../support/redis';
import { times } from '../support/stores';

/** More than may wait for one server. */
const CROWD = 120_000;

/** A scrape target that does what the example does not: it reserves, waits, sheds load and leaves steps unfinished. */
export async function startWorker() {
  const redis = await RedisServer.start();
  const registry = new Registry();
  const limiters = [];
  const exporter = new PrometheusExporter({ preventServerStart: true });
  const meterProvider = new MeterProvider({ readers: [exporter] });
  const server = createServer(async (request, response) => {
    if (request.url === '/opentelemetry') exporter.getMetricsRequestHandler(request, response);
    else response.end(await registry.metrics());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  async function open(options) {
    const limiter = createLimiter(options).on('warning', () => undefined);
    limiters.push(limiter);
    collectMetrics(limiter, { registry });
    collectWithOpenTelemetry(limiter, { meterProvider });
    await eventually(() => limiter.counter({ name: 'ready' }).get('a'));
    return limiter;
  }

  async function reserveAndWait() {
    let now = Date.now();
    const limiter = await open({ clock: () => now });
    const counter = limiter.counter({ name: 'stock', mustExist: true });
    await counter.set('sold', 0);
    for (const key of ['sold', 'lost']) await Promise.all([limiter.consume({ counter, key }), counter.add(key, -1)]);
    const tokens = { name: 'tokens', limit: 2, window: '36500d', hold: '1m', key: 'a' };
    const [first, second] = await times(3, () => limiter.reserve(tokens, { maxWait: '1ms' }));
    await limiter.settle(first.reservationId);
    now += 120_000;
    await limiter.settle(second.reservationId);
  }

  /** Redis stays paused, so the step of one limiter is still unfinished at the next scrape. */
  async function stall() {
    await redis.admin.client('UNPAUSE');
    const [closing, staying] = await times(2, () => open({ redis: redis.url, timeout: '1s' }));
    await redis.admin.client('PAUSE', 100_000, 'WRITE');
    const api = { name: 'api', limit: 5, window: '1m', key: 'a' };
    await Promise.all([closing, staying].map((limiter) => limiter.consume(api, { idempotencyKey: 'unheard' })));
    await closing.close();
  }

  async function overload() {
    await redis.admin.client('UNPAUSE');
    const limiter = await open({ redis: redis.url, timeout: '1s' });
    await times(CROWD, (key) => limiter.consume({ name: 'api', limit: 5, window: '1m', key }));
    await limiter.close();
  }

  return {
    port: server.address().port,
    async work() {
      await reserveAndWait();
      await overload();
      await stall();
    },
    async stop() {
      server.close().closeAllConnections();
      await redis.admin.client('UNPAUSE');
      await Promise.all(limiters.map((limiter) => limiter.close()));
      await redis.stop();
    },
  };
}
