import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { useApps } from '../examples/apps';
import { eventually } from '../support/faults';
import { freePort } from '../support/redis';
import { inTurn, useRedis } from '../support/stores';
import { startWorker } from './monitored-worker';

const run = promisify(execFile);
const ROOT = join(__dirname, '../..');
const ALERTS = join(ROOT, 'monitoring/alerts.yml');
const dashboard = JSON.parse(readFileSync(join(ROOT, 'monitoring/dashboard.json'), 'utf8'));
/** The first run downloads the programs. */
const INSTALL_MS = 300_000;

const tool = async (name) => (await run(process.execPath, [join(ROOT, 'scripts/tools.js'), name])).stdout.trim();

describe('the alert rules', () => {
  let promtool: string;
  beforeAll(async () => {
    promtool = await tool('promtool');
  }, INSTALL_MS);

  test('fire just over their thresholds and not just under', async () => {
    const { stdout } = await run(promtool, ['test', 'rules', join(__dirname, 'alerts.test.yml')]);
    expect(stdout).toContain('SUCCESS');
  });

  test('each have a test', () => {
    const names = (file, field) => new Set(readFileSync(file, 'utf8').match(new RegExp(`(?<=${field}: )\\w+`, 'g')));
    expect(names(join(__dirname, 'alerts.test.yml'), 'alertname')).toEqual(names(ALERTS, '- alert'));
  });
});

describe('a Prometheus that scrapes the example, a worker and redis_exporter', () => {
  const redis = useRedis(['--maxmemory', '100mb']);
  const start = useApps(afterAll);
  const folder = mkdtempSync(join(tmpdir(), 'tallygate-prometheus-'));
  const children = [];
  let address: string;
  let worker: Awaited<ReturnType<typeof startWorker>>;

  function launch(program, args) {
    const child = spawn(program, args, { stdio: 'ignore', env: {} });
    children.push({ child, closed: once(child, 'close') });
  }

  async function api(path, parameters) {
    const reply = await (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    expect(reply).toMatchObject({ status: 'success' });
    return reply.data;
  }

  const fill = (text, job = 'app') =>
    text.replaceAll('$__rate_interval', '5m').replaceAll('$job', job).replaceAll('$limit', '.*');
  const query = async (text, job?) => (await api('query', { query: fill(text, job) })).result;

  /** A rate needs a sample from before the traffic, so the same traffic is sent twice with a scrape after each. */
  async function traffic(app, round) {
    await worker.work();
    await eventually(async () => {
      expect(await query(`tallygate_abandoned_steps_total{job=~"worker|otel"} >= ${round}`)).toHaveLength(2);
    });
    const { admin } = redis.server;
    await admin.script('FLUSH');
    await inTurn(8, () => app.send('POST /coupons', { 'x-user': `user-${round}` }));
    await admin.set(`tg:1:{mangled-${round}}:points`, 'abc');
    await app.send('POST /coupons', { 'x-user': `mangled-${round}` });
    await admin.config('SET', 'maxmemory', '1');
    await app.send('GET /', { 'x-user': `user-${round}` });
    await admin.config('SET', 'maxmemory', '100mb');
    await eventually(async () => {
      const [{ value }] = await query('sum(tallygate_degraded_decisions_total{job="app",limit="api"})');
      expect(Number(value[1])).toBeGreaterThanOrEqual(round);
    });
  }

  beforeAll(async () => {
    const [prometheus, exporter] = [await tool('prometheus'), await tool('prometheus-redis-exporter')];
    const app = await start('metrics.js', { REDIS_URL: redis.server.url });
    worker = await startWorker();
    const exporterAddress = `127.0.0.1:${await freePort()}`;
    launch(exporter, ['-redis.addr', redis.server.url, '-web.listen-address', exporterAddress]);
    const config = {
      global: { scrape_interval: '1s' },
      rule_files: [ALERTS],
      scrape_configs: [
        { job_name: 'app', static_configs: [{ targets: [`127.0.0.1:${app.port}`] }] },
        { job_name: 'worker', static_configs: [{ targets: [`127.0.0.1:${worker.port}`] }] },
        {
          job_name: 'otel',
          metrics_path: '/opentelemetry',
          static_configs: [{ targets: [`127.0.0.1:${worker.port}`] }],
        },
        { job_name: 'redis', static_configs: [{ targets: [exporterAddress] }] },
      ],
    };
    writeFileSync(join(folder, 'prometheus.yml'), JSON.stringify(config));
    address = `127.0.0.1:${await freePort()}`;
    launch(prometheus, [
      `--config.file=${folder}/prometheus.yml`,
      `--storage.tsdb.path=${folder}/data`,
      `--web.listen-address=${address}`,
    ]);
    await traffic(app, 1);
    await traffic(app, 2);
  }, INSTALL_MS);

  afterAll(async () => {
    for (const { child } of children) child.kill('SIGKILL');
    await Promise.all(children.map(({ closed }) => closed));
    await worker.stop();
    rmSync(folder, { recursive: true, force: true });
  });

  /** The legends of the lines that rise above zero. */
  const LINES = {
    Decisions: ['allowed', 'error', 'refused', 'shadow-refused'],
    Refused: ['coupons'],
    'Would be refused': ['api-tighter'],
    'Store errors': ['CORRUPT_VALUE', 'STORE_UNAVAILABLE'],
    'Degraded decisions': ['allowed'],
    'Counter operations': ['points clamped', 'points error', 'points ok'],
    'Store latency': ['p50', 'p99'],
    'Script calls': ['calls', 'reloads'],
    'Batch size': ['mean', 'p99'],
    'Redis memory': [expect.stringMatching(/^127.* maxmemory$/), expect.stringMatching(/^127.* used$/)],
  };

  const WORKER_LINES = {
    'Refusals by reason': ['stock exhausted', 'stock missing', 'tokens exhausted'],
    Reservations: ['late', 'opened', 'settled'],
    Waits: ['allowed', 'refused'],
    'Wait time': ['p50', 'p99'],
    'Shed load': ['overload'],
    'Unfinished steps': ['abandoned', 'unfinished'],
  };

  async function linesOf(targets, job) {
    const lines = [];
    for (const { expr, legendFormat } of targets) {
      for (const { metric, value } of await query(expr, job)) {
        if (Number(value[1]) > 0) lines.push(legendFormat.replace(/{{(\w+)}}/g, (_, name) => metric[name]));
      }
    }
    return lines.sort();
  }

  test.each(dashboard.panels)('draws the panel $title', ({ title, targets }) =>
    eventually(async () => {
      expect(await linesOf(targets, title in LINES ? 'app' : 'worker')).toEqual(LINES[title] ?? WORKER_LINES[title]);
    }),
  );

  test.each(dashboard.panels)("draws $title alike from OpenTelemetry's Prometheus exporter", ({ targets }) =>
    eventually(async () => expect(await linesOf(targets, 'otel')).toEqual(await linesOf(targets, 'worker'))),
  );

  test("fills the dashboard's variables", async () => {
    const choices = {};
    for (const { name, query } of dashboard.templating.list.filter(({ type }) => type === 'query')) {
      const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(query);
      choices[name] = await api(`label/${label}/values`, { 'match[]': fill(selector) });
    }
    expect(choices).toEqual({ job: ['app', 'otel', 'worker'], limit: ['api', 'api-tighter', 'coupons'] });
  });

  test('has every series that an alert rule selects', async () => {
    const rules = (await api('rules', {})).groups[0].rules;
    const selectors = new Set(
      rules.flatMap(({ query }) => query.match(/{__name__.*?}|(tallygate|redis)_\w+({.*?})?/g)),
    );
    expect(selectors.size).toBe(21);
    for (const selector of selectors) {
      const jobs = new Set((await query(selector)).map(({ metric }) => metric.job));
      expect([selector, jobs.size > 0, jobs.has('otel')]).toEqual([selector, true, jobs.has('worker')]);
    }
  });
});
