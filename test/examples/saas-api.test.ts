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
