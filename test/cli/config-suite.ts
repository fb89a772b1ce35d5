import { userInfo } from 'node:os';
import { definePlans } from 'tallygate';
import { inTurn } from '../support/stores';
import { cellsOf } from './run';

export function declare({ limiter, definePlans: define }) {
  const { tokens } = define({
    limits: { tokens: { window: 'year', hold: '1h', retain: '400d', journal: true, credits: true } },
    plans: { free: { tokens: 100 }, pro: { tokens: { limit: 1000, overage: 200 } } },
    account: (key) => (key === 'acme' ? { plan: 'pro', anchor: '2020-03-05', timeZone: 'Asia/Tokyo' } : undefined),
  });
  const login = { name: 'login', limit: 1, window: '36500d', blockFor: '1h' };
  return { limits: [tokens, login], counters: [limiter.counter({ name: 'wallet' })] };
}

/** What support does for one customer, on a desk from `deskFor`. */
export async function serveWithConfig({ app, declaring, json: bare }) {
  const { text, json } = declaring(declare);
  const withApp = (work) =>
    app((limiter) => {
      const { limits, counters } = declare({ limiter, definePlans });
      return work(limiter, ...limits.map((limit) => ({ ...limit, key: 'acme' })), ...counters);
    });
  await json('credits', 'acme', 'add', '1,000', '--id', 'order-1', '--for', '90d', '--note', 'ticket 1');
  await withApp(async (limiter, tokens, login, wallet) => {
    await limiter.consume({ ...tokens, cost: 1300 }, { label: 'job-1' });
    await inTurn(2, () => limiter.consume(login));
    await wallet.set('acme', 9);
  });
  const revoked = await json('credits', 'acme', 'revoke', 'order-1');
  expect(revoked.packs).toMatchObject([{ id: 'order-1', left: 0, spent: 300, revoked: 700 }]);
  await json('grant', 'acme', '5', '--name', 'tokens', '--note', 'ticket\x1b2');

  const [seen, own, all, lines] = await Promise.all([
    text('inspect', 'acme'),
    text('export', 'acme', '--name', 'tokens'),
    json('export', '--name', 'tokens'),
    bare('export', '--name', 'tokens', '--journal'),
  ]);
  expect(cellsOf(seen.stdout.replace(/Room in .*/, 'SOME')).slice(2, 8)).toEqual([
    ['NAME', 'PLAN', 'USED', 'RESETS', 'NEXT CALL'],
    ['tokens', 'pro', '1,300 of 1,505', 'LATER', 'allowed'],
    ['login', '1 of 1', 'LATER', 'REFUSED: They are locked out for going over the limit. SOME'],
    [''],
    ['COUNTER', 'FREE', 'HELD'],
    ['wallet', '9', '0'],
  ]);
  expect(own.stdout).toMatch(
    /^key,name,start,end,used,rollover,.*\nacme,tokens,\d{4}-03-04T15:00:00.000Z,\S+,1300,0,1000,300,0\n$/s,
  );
  const spent = { rollover: 0, allowance: 1000, credits: 300, overage: 0 };
  expect([all, lines]).toMatchObject([
    { key: 'acme', settled: 1300, granted: 5, spent },
    { label: 'job-1', spent },
  ]);

  expect(await json('unblock', 'acme')).toMatchObject({ code: 0, lockOuts: [{ name: 'login' }] });
  expect(await json('reset', 'acme', '--all')).toMatchObject({
    changes: [{ name: 'login' }],
    kept: ['tokens', 'wallet'],
  });
  await bare('reset', 'acme', '--name', 'tokens', '--note', 'ticket 3');
  const { limits } = await withApp((limiter, tokens, login) => limiter.peek([tokens, login]));
  expect(limits).toMatchObject([
    { used: 0, limit: 1200, allowed: true },
    { used: 0, allowed: true },
  ]);

  const [log, printed, journal] = await Promise.all([
    bare('audit', 'acme'),
    text('audit', '--count', '4'),
    text('export', '--name', 'tokens', '--journal'),
  ]);
  expect(journal.stdout).toMatch(/,consume,1300,job-1,0,1000,300,0\n.*,carried,-1300,,0,-1000,-300,0\n$/);
  expect(log.entries.map(({ action, note }) => [action, note])).toEqual([
    ['reset', 'ticket 3'],
    ['reset', undefined],
    ['unblock', undefined],
    ['grant', 'ticket\x1b2'],
    ['revoke-credit', undefined],
    ['add-credit', 'ticket 1'],
  ]);
  expect(log.entries[0]).toMatchObject({ via: 'command', user: expect.stringContaining(`${userInfo().username}@`) });
  expect(cellsOf(printed.stdout).at(-1).slice(2)).toEqual([
    'acme',
    'Grant 5 of tokens for this period',
    'Granted 0 -> 5; Limit 1,500 -> 1,505',
    '"ticket\\u001b2"',
  ]);
}
