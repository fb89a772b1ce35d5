import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/faults';
import { times } from '../support/stores';
import { tally, useFleet } from './apps';

const api = useFleet('saas-api.js');
const complete = (user, prompt, maxTokens, headers = {}) =>
  api.send('POST /completions', { 'x-api-key': `key-${user}`, ...headers }, { prompt, maxTokens });
const usage = async () => (await api.send('GET /usage', { 'x-api-key': 'key-ada' })).body;
const words = (count) => Array(count).fill('a').join(' ');

test('the organisation pays for the tokens used, not for the estimate', async () => {
  expect((await complete('ada', 'one two three', 4000)).body).toEqual({ text: 'one two three', tokens: 3 });
  expect((await complete('bob', 'four five', 4000)).status).toBe(200);
  await api.advance(10 * 60_000);
  expect(await usage()).toMatchObject({ limit: 5000, used: 5, remaining: 4995 });
});

test('10 of 30 requests in one second pass, and the refused cost no tokens', async () => {
  expect(tally(await times(30, () => complete('ada', 'hello', 10)))).toEqual({ 200: 10, 429: 20 });
  expect((await usage()).used).toBe(10);
  expect((await complete('bob', 'hello', 10)).status).toBe(200);
  await api.advance(1000);
  expect((await complete('ada', 'hello', 10)).headers.ratelimit).toMatch(/^"burst";r=9;t=1, "daily";r=989;/);
});

test('a user stops at 1,000 requests a day', async () => {
  await complete('ada', 'hello', 1);
  await api.redis.server.admin.set('tg:1:{ada}:daily:day:20261225', 997, 'KEEPTTL');
  const responses = await times(6, () => complete('ada', 'hello', 1));
  expect(tally(responses)).toEqual({ 200: 3, 429: 3 });
  expect(responses.find(({ status }) => status === 429).body['violated-policies']).toEqual(['daily']);
});

test('a failed completion is free', async () => {
  expect((await complete('ada', 'crash', 5000)).status).toBe(500);
  await eventually(async () => expect((await usage()).used).toBe(0));
  expect((await complete('bob', 'hello', 5000)).status).toBe(200);
});

test('20 copies of one request are charged once', async () => {
  const send = (maxTokens) => complete('ada', 'one two', maxTokens, { 'idempotency-key': 'job-1' });
  expect(tally(await times(20, () => send(100)))).toEqual({ 200: 1, 409: 19 });
  expect((await send(200)).status).toBe(422);
  expect((await usage()).used).toBe(2);
});

test('an unknown key or a bad estimate is turned away before anything is stored', async () => {
  expect((await complete('mallory', 'hello', 10)).status).toBe(401);
  expect(tally(await Promise.all([-5, 1.5, 'many', undefined].map((max) => complete('ada', 'hi', max))))).toEqual({
    400: 4,
  });
  expect(await api.redis.server.admin.keys('*{a*')).toEqual([]);
});

/** Resolves once the first word has come, and the model has begun to ponder. */
async function openStream(app, signal = undefined, maxTokens = 1000) {
  const response = await fetch(`http://127.0.0.1:${app.port}/streams`, {
    method: 'POST',
    headers: { 'x-api-key': 'key-ada', 'content-type': 'application/json' },
    body: JSON.stringify({ prompt: 'let me ponder that', maxTokens }),
    signal,
  });
  expect(response.status).toBe(200);
  return response;
}

test('streams that outlast their hold are billed once each', async () => {
  const streams = await times(4, (index) => openStream(api.apps[index % 2]));
  expect(await usage()).toMatchObject({ used: 4000, held: 4000 });
  await api.advance(6 * 60_000);
  expect(await usage()).toMatchObject({ used: 0, held: 0 });
  await api.advance(4 * 60_000);
  expect(await Promise.all(streams.map((each) => each.text()))).toEqual(Array(4).fill('let\nme\nponder\nthat\n'));
  expect(await usage()).toMatchObject({ used: 16, held: 0 });
});

test('a client that hangs up on a stream pays for what the model made, and gets no mail', async () => {
  const before = api.apps[0].stdout;
  const leaving = new AbortController();
  await openStream(api.apps[0], leaving.signal, 5000);
  leaving.abort();
  await usage();
  await api.advance(10 * 60_000);
  // The word that was under way is made. So is the last, if the server has yet to see the client go.
  await eventually(async () => expect([3, 4]).toContain((await usage()).used));
  expect(api.apps[0].stdout).toBe(before);
});

test('a client that hangs up while its estimate is reserved pays for no more than was made', async () => {
  const { server } = api.redis;
  await usage();
  const leaving = new AbortController();
  server.signal('SIGSTOP');
  const opening = openStream(api.apps[0], leaving.signal).catch(() => undefined);
  await sleep(150).finally(() => leaving.abort());
  await Promise.all([opening, sleep(100)]).finally(() => server.signal('SIGCONT'));
  await eventually(async () =>
    expect(await server.admin.mget(await server.admin.keys('*{ada}:daily:*'))).toEqual(['1']),
  );
  await eventually(async () => expect(await usage()).toMatchObject({ used: 0, held: 0 }));
});

test('a stream that fails halfway pays for what came before', async () => {
  const json = { prompt: 'one two crash three', maxTokens: 1000 };
  await api.send('POST /streams', { 'x-api-key': 'key-ada' }, json).catch(() => undefined);
  await eventually(async () => expect(await usage()).toMatchObject({ used: 2, held: 0 }));
});

test('the mail at 80% goes out once, and not for an estimate', async () => {
  const before = api.apps.map(({ stdout }) => stdout.length);
  const mails = () => api.apps.map(({ stdout }, index) => stdout.slice(before[index])).join('');
  await complete('ada', words(300), 5000);
  await times(8, () => complete('bob', words(500), 500));
  await eventually(() => expect(mails()).toBe('Mail to acme: you have used 80% of your tokens.\n'));
});

test('racing users share one budget, which renews on the day of the subscription', async () => {
  const responses = await times(16, (index) => complete(index < 8 ? 'ada' : 'bob', words(1000), 1000));
  expect(tally(responses)).toEqual({ 200: 5, 429: 11 });
  const { remaining, resetAfterMs } = await usage();
  expect(remaining).toBe(0);
  expect(await api.advance(resetAfterMs - 1)).toBe(Date.parse('2027-01-15T00:00:00Z') - 1);
  expect((await complete('ada', 'hello', 1)).status).toBe(429);
  await api.advance(1);
  expect((await complete('ada', 'hello', 5000)).status).toBe(200);
});

test('a top-up whose webhook comes many times, to any process, is added once', async () => {
  const pay = (key, tokens) => api.send('POST /webhook', { 'x-api-key': key }, { id: 'pay-1', org: 'acme', tokens });
  expect((await pay('key-ada', 9999)).status).toBe(401);
  expect(tally(await times(6, () => pay('key-billing', 700)))).toEqual({ 200: 6 });
  expect((await pay('key-billing', 701)).body.code).toBe('IDEMPOTENCY_MISMATCH');
  await complete('ada', words(5200), 5700);
  expect(await usage()).toMatchObject({ remaining: 500, spent: { allowance: 5000, credits: 200 } });
});

test('after an upgrade and a rollover, each month’s statement adds up to the unit', async () => {
  // The accounts are each process's own.
  const app = await api.startAnother();
  const ask = async (line, user, json) => (await app.send(line, { 'x-api-key': `key-${user}` }, json)).body;
  const spend = (route, user, count, maxTokens = count) =>
    ask(`POST /${route}`, user, { prompt: words(count), maxTokens });
  async function endMonth() {
    await app.advance((await ask('GET /usage', 'ada')).resetAfterMs);
    const { used, spent, lines } = await ask('GET /statement', 'ada');
    return [
      used,
      Object.values(spent),
      ...lines.map((line) => [line.label, line.amount, ...Object.values(line.spent)]),
    ];
  }

  await ask('POST /webhook', 'billing', { id: 'pay-1', org: 'acme', tokens: 3000 });
  await spend('completions', 'ada', 6000);
  await ask('POST /webhook', 'billing', { id: 'pay-2', org: 'acme', plan: 'pro' });
  await spend('streams', 'bob', 7000, 20_000);
  expect(await endMonth()).toEqual([
    13_000,
    [0, 12_000, 1000, 0],
    ['ada', 6000, 0, 5000, 1000, 0],
    ['bob', 7000, 0, 7000, 0, 0],
  ]);

  expect(await ask('GET /usage', 'ada')).toMatchObject({ plan: 'pro', remaining: 35_000, left: { rollover: 8000 } });
  await spend('completions', 'ada', 30_042);
  expect(await endMonth()).toEqual([30_042, [8000, 20_000, 2000, 42], ['ada', 30_042, 8000, 20_000, 2000, 42]]);
});
