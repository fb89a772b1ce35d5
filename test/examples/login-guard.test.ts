import { eventually } from '../support/faults';
import { inTurn, times } from '../support/stores';
import { statuses, tally, useFleet } from './apps';

const site = useFleet('login-guard.js');
const MINUTE = 60_000;
const login = (password, email = 'ada@example.com') => site.send('POST /login', {}, { email, password });

test('5 of 20 guesses at once are checked, and then even the right password must wait', async () => {
  expect(tally(await times(20, (index) => login(`guess${index}`)))).toEqual({ 401: 5, 429: 15 });
  expect(await login('correct horse')).toMatchObject({ status: 429, headers: { 'retry-after': '900' } });
  await site.advance(15 * MINUTE);
  expect((await login('correct horse')).body).toEqual({ welcome: 'ada@example.com' });
});

test('a right password costs no attempt, and does not clear the wrong ones', async () => {
  const { admin } = site.redis.server;
  await inTurn(4, () => login('wrong'));
  const [key] = await admin.keys('*:login-account:15m:*');
  await inTurn(3, async () => {
    expect((await login('correct horse')).status).toBe(200);
    await eventually(async () => expect(await admin.get(key)).toBe('4'));
  });
  expect(statuses(await inTurn(2, () => login('wrong')))).toEqual([401, 429]);
});

test('lock-outs rise to 6 hours, and start again at 15 minutes after a quiet spell', async () => {
  async function lockOut() {
    const responses = await inTurn(6, () => login('wrong'));
    expect(statuses(responses)).toEqual([401, 401, 401, 401, 401, 429]);
    const waitMs = responses[5].headers['retry-after'] * 1000;
    await site.advance(waitMs);
    return waitMs / MINUTE;
  }
  expect(await inTurn(4, lockOut)).toEqual([15, 60, 360, 360]);
  await site.advance(360 * MINUTE);
  expect(await lockOut()).toBe(15);
});

test('other spellings of an email count against the same account', async () => {
  const spellings = ['ada@example.com', ' ADA@example.com', 'Ada@Example.com '];
  expect(tally(await times(9, (index) => login('wrong', spellings[index % 3])))).toEqual({ 401: 5, 429: 4 });
});

test('one address gets 50 guesses, however many accounts it tries', async () => {
  expect(tally(await times(60, (index) => login('wrong', `user${index}@example.com`)))).toEqual({ 401: 50, 429: 10 });
});

test('a request without an email and a password gets 400', async () => {
  const responses = await Promise.all([login('x', ' '), login('x', ['ada']), login(7), site.send('POST /login')]);
  expect(tally(responses)).toEqual({ 400: 4 });
});
