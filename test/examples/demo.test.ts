import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import request from 'supertest';
import { eventually } from '../support/faults';
import { inTurn, times, useRedis } from '../support/stores';
import { type App, statuses, tally, useApps } from './apps';

const as = (user) => ({ 'x-user': user });

describe.each(['in memory', 'in Redis'])('the demo, %s', (store) => {
  const start = useApps(afterAll);
  const redis = store === 'in Redis' ? useRedis() : undefined;
  let demo: App;
  beforeAll(async () => {
    demo = await start('demo.js', redis && { REDIS_URL: redis.server.url });
  });

  test('says where it counts, and the lines that it prints do what they say', async () => {
    await eventually(() => expect(demo.stdout).toContain('/points/-50'));
    const [greeting, ...lines] = demo.stdout.split('\n');
    expect(greeting).toContain(`Listening on http://127.0.0.1:${demo.port}, counting ${store}`);
    const { stdout } = await promisify(execFile)('sh', ['-c', lines.join('\n')], { env: { PATH: process.env.PATH } });
    expect(stdout.trim().split('\n')).toEqual([
      '{"name":"api","allowed":true,"limit":100,"used":1,"remaining":99,"resetAfterMs":60000} 200',
      ...[2, 1, 0].map((left) => `{"coupon":"WELCOME10","leftToday":${left}} 200`),
      expect.stringMatching(/"violated-policies":\["coupons"\]\} 429$/),
      ...[4, 3, 2, 1, 0].map((left) => `{"sold":true,"stock":${left}} 200`),
      '{"sold":false,"stock":0} 409',
      '{"points":30,"applied":30} 200',
      '{"points":0,"applied":-30} 200',
    ]);
  });

  test('prints the address of a console with sample customers, which only this machine may open', async () => {
    const url = /http:\S+admin\S+/.exec(demo.stdout)[0];
    const acme = await (await fetch(`${url}?api=customer&key=acme`)).json();
    expect(acme).toMatchObject({ label: 'Acme Ltd', faults: [] });
    expect(acme.standings[1]).toMatchObject({ plan: 'pro', refusal: { cause: 'spent' }, periods: { length: 12 } });
    await request(url).get('').set('host', 'elsewhere.test').expect(403);
  });

  test('admits 100 requests a minute from each user', async () => {
    expect(tally(await times(110, () => demo.send('GET /', as('busy'))))).toEqual({ 200: 100, 429: 10 });
    expect((await demo.send('GET /', as('quiet'))).status).toBe(200);
    await demo.advance(60_000);
    expect((await demo.send('GET /', as('busy'))).body.used).toBe(1);
  });

  test('gives a user coupons again at midnight, and not before', async () => {
    const claim = () => demo.send('POST /coupons', as('bob'));
    const responses = await inTurn(4, claim);
    expect(statuses(responses)).toEqual([200, 200, 200, 429]);
    await demo.advance(responses[3].headers['retry-after'] * 1000 - 1);
    expect((await claim()).status).toBe(429);
    await demo.advance(1);
    const { body, headers } = await claim();
    expect(body.leftToday).toBe(2);
    expect(headers.ratelimit).toContain('"coupons";r=2;t=86400');
  });

  test('counts a caller with no x-user by address', async () => {
    await demo.send('POST /points/7');
    expect((await demo.send('GET /points', as(''))).body).toEqual({ points: 7 });
    expect((await demo.send('GET /points', as('127.0.0.1'))).body).toEqual({ points: 0 });
  });

  test('answers an amount that is no whole number with 400, and keeps the balance', async () => {
    await demo.send('POST /points/10', as('eve'));
    expect(await demo.send('POST /points/1.5', as('eve'))).toMatchObject({
      status: 400,
      body: { code: 'INVALID_AMOUNT', message: expect.stringContaining('"1.5"') },
    });
    expect((await demo.send('GET /points', as('eve'))).body).toEqual({ points: 10 });
  });
});

describe('the demo, on a Redis that turns it away', () => {
  const start = useApps();
  const redis = useRedis(['--requirepass', 'secret']);

  test('ends with the cause and what to do', async () => {
    await expect(start('demo.js', { REDIS_URL: redis.server.url })).rejects.toThrow(
      /NOAUTH.*\nCheck REDIS_URL, or unset it to count in memory\.\n$/,
    );
  });
});

describe('two demos on one Redis', () => {
  const start = useApps();
  const redis = useRedis();

  test('sell 5 items to 60 buyers, and a restart brings none back', async () => {
    const open = () => start('demo.js', { REDIS_URL: redis.server.url });
    const demos = await times(2, open);
    const responses = await times(60, (index) => demos[index % 2].send('POST /buy', as(`buyer${index}`)));
    expect(tally(responses)).toEqual({ 200: 5, 409: 55 });
    expect((await (await open()).send('GET /stock')).body).toEqual({ stock: 0 });
  });
});
