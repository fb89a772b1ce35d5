import { ipKey } from 'tallygate';
import { createConsole } from 'tallygate/console';
import { withRateLimit } from 'tallygate/fetch';
import { appOn, clientOf, DAY, login, trial } from '../console/support';
import { describeRedis, describeStores, inTurn, START, times } from '../support/stores';

const MINUTE = 60_000;
const authorize = () => ({ user: 'sam', canChange: true });

describeStores('the console', (make) => {
  function setUp() {
    const { limiter, clock } = make();
    return { limiter, clock, ...appOn(limiter) };
  }

  test('charts each minute, and ranks who uses most, who is refused and whom a shadow would refuse', async () => {
    const { limiter, clock, api, get } = setUp();
    const call = (key, cost = 1) =>
      limiter.consume([
        { ...api, key, cost },
        { ...trial, key },
      ]);
    await inTurn(5, () => call('ann'));
    clock.advance(2 * MINUTE);
    await call('acme', 40);
    await limiter.peek({ ...api, key: 'ann' });
    const { minutes, activity } = await get('overview');
    const [ofApi, ofTrial] = ['api', 'trial'].map((wanted) => activity.find(({ name }) => name === wanted));
    expect([minutes.length, minutes.at(-1)]).toEqual([60, START + 2 * MINUTE]);
    expect([ofApi.allowed, ofApi.refused, ofTrial.shadow].map((series) => series.slice(-4))).toEqual([
      [0, 3, 0, 1],
      [0, 2, 0, 0],
      [0, 4, 0, 0],
    ]);
    expect(ofApi).toMatchObject({
      mostUsed: [
        { key: 'acme', count: 40 },
        { key: 'ann', count: 3 },
      ],
      mostRefused: [{ key: 'ann', count: 2 }],
    });
    expect(ofTrial).toMatchObject({ mostRefused: [], mostShadowed: [{ key: 'ann', count: 4 }] });
  });

  test('counts plain decisions, middleware and counters that were in use before it was made', async () => {
    const { limiter } = make({ clock: undefined });
    const [plain, stock] = [{ name: 'plain', limit: 100, window: '1m' }, limiter.counter({ name: 'stock' })];
    const guarded = withRateLimit({ limiter, ...plain, key: () => 'bob' }, () => new Response());
    const use = () =>
      Promise.all([
        limiter.consume({ ...plain, key: 'ann' }),
        guarded(new Request('http://app.test')),
        stock.add('sku', 4),
      ]);
    await inTurn(3, use);
    const { get } = clientOf(createConsole({ limiter, limits: [plain], counters: [stock], authorize }));
    await inTurn(2, use);
    expect((await get('overview')).activity.map(({ mostUsed }) => mostUsed)).toEqual([
      [
        { key: 'ann', count: 2 },
        { key: 'bob', count: 2 },
      ],
      [{ key: 'sku', count: 8 }],
    ]);
  });

  test("shows a customer's plan, sources, packs, holds and periods, from one look at the account", async () => {
    const { limiter, clock, tokens, get, asked } = setUp();
    const acme = { ...tokens, key: 'acme' };
    await limiter.consume({ ...acme, cost: 700 });
    clock.advance(30 * DAY);
    await limiter.credits(acme).add({ id: 'order-1', amount: 50 });
    await limiter.consume({ ...acme, cost: 1100 });
    await limiter.reserve({ ...acme, cost: 150 }, { label: 'job-7' });
    asked.length = 0;
    const page = await get('customer', { key: 'acme' });
    const standing = page.standings.find(({ id }) => id === 'tokens');
    expect([asked, page.label, page.isKnown]).toEqual([['acme'], 'Acme Ltd', true]);
    expect(standing).toMatchObject({
      plan: 'pro',
      rule: '1,000 a month',
      used: 1250,
      limit: 1250,
      resetAt: Date.parse('2027-02-14T23:00:00Z'),
      spent: { rollover: 0, allowance: 1000, credits: 50, overage: 50 },
      packs: [{ id: 'order-1', left: 0, spent: 50 }],
      holds: [{ amount: 150, label: 'job-7', lapsesAt: clock.now + 5 * MINUTE }],
      refusal: {
        why: 'They have used all 1,250. Of that, 150 is held for unfinished work.',
        until: clock.now + 5 * MINUTE,
      },
    });
    expect(standing.periods.slice(-2).map(({ used }) => used)).toEqual([700, 1100]);
  });

  test('tells a ban, a pause, a lock-out and a shadow apart, with when each ends', async () => {
    const { limiter, standing, get } = setUp();
    const listed = ['eve', ipKey('203.0.113.7')];
    await limiter.override({ key: ipKey('203.0.113.7') }, { limit: 0, for: '2h', note: 'flood' });
    await limiter.pause({ ...login, key: 'paused' }, '5m');
    await inTurn(3, () =>
      limiter.consume([
        { ...login, key: 'bob' },
        { ...trial, key: 'bob' },
      ]),
    );
    const cases = [
      [JSON.stringify(listed), 'login'],
      ['paused', 'login'],
      ['bob', 'login'],
      ['bob', 'trial'],
    ];
    const found = await Promise.all(cases.map(([key, name]) => standing(key, name)));
    expect(found.map(({ refusal: { cause, until }, limit }) => [cause, (until - START) / MINUTE, limit])).toEqual([
      ['banned', 120, 2],
      ['paused', 5, 2],
      ['locked-out', 60, 2],
      ['spent', 1, 1],
    ]);
    expect((await get('customer', { key: JSON.stringify(listed) })).overrides).toMatchObject([
      { key: '["ip","203.0.113.7"]', limit: 0, note: 'flood' },
    ]);
  });

  test('says that a customer with room was refused for a cost that does not fit', async () => {
    const { limiter, tokens, standing, get } = setUp();
    await times(2, () => limiter.consume({ ...tokens, key: 'ann', cost: 4000 }));
    await get('overview');
    const found = await standing('ann', 'tokens');
    expect([found.refusal, found.remaining, found.refusedLately]).toEqual([undefined, 100, 2]);
  });

  test('knows nothing of a stranger, and still shows the plain limits of a key with no account', async () => {
    const { limiter, get } = setUp();
    expect((await get('customer', { key: 'bob' })).isKnown).toBe(false);
    await limiter.consume({ ...login, key: 'bob' });
    expect(await get('customer', { key: 'bob' })).toMatchObject({
      isKnown: true,
      standings: [{ id: 'login', used: 1 }, { id: 'trial' }],
      faults: [{ id: 'api', code: 'UNKNOWN_PLAN' }, { id: 'tokens' }],
    });
  });

  test('shows stock with its carts, and the end of a long journal', async () => {
    const { limiter, clock, stock, get } = setUp();
    await stock.set('sku', 1000);
    clock.advance(DAY);
    await times(300, () => stock.add('sku', -1));
    for (const label of ['a', 'b']) {
      clock.advance(3 * 3_600_000);
      await stock.add('sku', -2, { label });
    }
    await limiter.reserve({ counter: stock, key: 'sku', cost: 6 }, { label: 'cart-81' });
    const [balance] = (await get('customer', { key: 'sku', name: 'stock' })).balances;
    expect(balance).toMatchObject({ exists: true, value: 690, held: 6, holds: [{ amount: 6, label: 'cart-81' }] });
    expect(balance.journal.map(({ label, amount }) => label ?? amount)).toEqual(['b', 'a', ...Array(23).fill(-1)]);
  });

  test('a grant is previewed, made once by three clicks, logged, and undone once', async () => {
    const { limiter, api, preview, change, undo, get } = setUp();
    const asked = { action: 'grant', key: 'ann', name: 'api', amount: ' 1,000 ' };
    const limitNow = async () => (await limiter.peek({ ...api, key: 'ann' })).limits[0].limit;
    const figures = { before: { Used: 0, Granted: 0, Limit: 3 }, after: { Used: 0, Granted: 1000, Limit: 1003 } };
    expect([await preview(asked), await limitNow()]).toMatchObject([figures, 3]);
    const click = () => change(asked, { id: 'one-click', note: 'ticket 812' });
    const [first, ...others] = [...(await times(2, click)), await click()];
    expect([others, await limitNow()]).toEqual([[first, first], 1003]);
    expect(first).toMatchObject({ ...figures, at: START, user: 'sam@example.com', via: 'console', note: 'ticket 812' });
    expect(await change({ ...asked, amount: 5 }, { id: 'one-click' })).toMatchObject({ status: 409 });

    await limiter.grant({ ...api, key: 'ann' }, 1000);
    await times(2, () => undo(first));
    expect(await limitNow()).toBe(1003);
    expect((await get('log', { key: 'ann' })).entries).toMatchObject([
      { action: 'undo', after: { Limit: 1003 }, canUndo: false },
      { id: 'one-click', canUndo: false, undoneBy: expect.any(String) },
    ]);
  });

  test('a grant whose period is over is not taken from the next', async () => {
    const { limiter, clock, api, change, undo } = setUp();
    const made = await change({ action: 'grant', key: 'ann', name: 'api', amount: 5 });
    clock.advance(MINUTE);
    await limiter.grant({ ...api, key: 'ann' }, 5);
    expect(await undo(made)).toMatchObject({ status: 400, message: expect.stringContaining('the grant has ended') });
  });

  test('credit is added and revoked, and each is undone', async () => {
    const { limiter, tokens, change, undo } = setUp();
    const acme = { ...tokens, key: 'acme' };
    const target = { key: 'acme', name: 'tokens' };
    const added = await change({ action: 'add-credit', ...target, amount: 300, for: '90d' });
    await limiter.consume({ ...acme, cost: 1100 });
    const [{ id }] = await limiter.credits(acme).list();
    const revoked = await change({ action: 'revoke-credit', ...target, target: id });
    const restored = await undo(revoked);
    expect([added, revoked, restored].map(({ after }) => after['Credit left'])).toEqual([300, 0, 200]);
    const live = (await limiter.credits(acme).list()).filter(({ left }) => left > 0);
    expect(live).toMatchObject([{ amount: 200, expiresAt: new Date(START + 90 * DAY) }]);
    expect((await undo(await change({ action: 'add-credit', ...target, amount: 7 }))).after).toEqual({
      'Credit left': 200,
    });
  });

  test('undoing an override or a ban brings back what it replaced, unless that has been changed since', async () => {
    const { limiter, clock, api, change, undo } = setUp();
    const target = { key: 'ann', name: 'api' };
    const raised = await change({ action: 'override', ...target, amount: '50', for: '30 days' }, { note: 'ticket 1' });
    const inForce = [{ ...target, limit: 50, until: new Date(START + 30 * DAY), note: 'ticket 1' }];
    clock.advance(DAY);
    const banned = await change({ action: 'ban', ...target });
    expect(banned).toMatchObject({ before: { Override: 50 }, after: { Override: 'banned', Until: 'no end' } });
    expect((await limiter.consume({ ...api, key: 'ann' })).reason).toBe('blocked');
    expect(await undo(raised)).toMatchObject({ status: 400, message: expect.stringContaining('changed since') });
    await undo(banned);
    expect(await limiter.overrides()).toEqual(inForce);
    await change({ action: 'ban', key: 'ann' });
    const lifted = await times(2, () => change({ action: 'unban', key: 'ann' }, { id: 'double-click' }));
    expect([lifted[0].after, lifted[1].after, await limiter.overrides()]).toEqual([
      { Override: 'none' },
      { Override: 'none' },
      inForce,
    ]);
  });

  test('unblock keeps usage, reset clears it, and neither can be undone', async () => {
    const { limiter, change, undo } = setUp();
    await inTurn(3, () => limiter.consume({ ...login, key: 'bob' }));
    const unblocked = await change({ action: 'unblock', key: 'bob', name: 'login' });
    const reset = await change({ action: 'reset', key: 'bob', name: 'login' });
    expect([unblocked, reset]).toMatchObject([
      {
        before: { 'Blocked until': '2026-12-25T18:05:00.000Z' },
        after: { 'Blocked until': 'not blocked' },
        canUndo: false,
      },
      { before: { Used: 2 }, after: { Used: 0 }, canUndo: false },
    ]);
    expect((await undo(reset)).status).toBe(400);
    expect((await limiter.consume({ ...login, key: 'bob' })).allowed).toBe(true);
  });

  test('setting stock counts its holds, and its undo keeps what has been sold since', async () => {
    const { limiter, stock, change, preview, undo } = setUp();
    await stock.set('sku', 10);
    await limiter.reserve({ counter: stock, key: 'sku', cost: 2 });
    const asked = { action: 'set', key: 'sku', name: 'stock', amount: 100 };
    const [foreseen, made] = [await preview(asked), await change(asked)];
    expect([foreseen.after, made.after]).toEqual(Array(2).fill({ 'In all': 100, Held: 2, Free: 98 }));
    await stock.add('sku', -3);
    await undo(made);
    expect(await stock.read(['sku'])).toEqual([{ value: 5, held: 2, exists: true }]);
  });

  test.each(['left', 'right'])(
    'a cart whose %s hold is cancelled can no longer be paid, and all of it comes back',
    async (key) => {
      const { limiter, clock, stock, get, change } = setUp();
      const cart = ['left', 'right'].map((each) => ({ counter: stock, key: each, cost: 2 }));
      await Promise.all(cart.map((line) => stock.set(line.key, 5)));
      const { reservationId } = await limiter.reserve(cart);
      const [{ ticket }] = (await get('customer', { key })).balances[0].holds;
      const asked = { action: 'cancel-hold', key, name: 'stock', target: ticket };
      expect((await change(asked)).after).toEqual({ 'In all': 5, Held: 0, Free: 5 });
      expect(await change(asked)).toMatchObject({ status: 400, message: 'that hold has ended already' });
      expect(await limiter.settle(reservationId)).toEqual({ status: 'closed', closedBy: 'cancel' });
      clock.advance(11 * MINUTE);
      expect((await limiter.settle(reservationId)).status).toBe('closed');
      expect(await stock.read(['left', 'right'])).toEqual(Array(2).fill({ value: 5, held: 0, exists: true }));
    },
  );

  /** Reserves 2 of an item and 30 tokens, and has support cancel the item. */
  async function cancelledCart(fields = {}, options = {}) {
    const { limiter, clock } = make();
    const tokens = { name: 'tokens', limit: 100, window: 'year', hold: '5m', ...fields };
    const stock = limiter.counter({ name: 'stock', hold: '10m' });
    const client = clientOf(createConsole({ limiter, limits: [tokens], counters: [stock], authorize }));
    await stock.set('sku', 5);
    const cart = [
      { counter: stock, key: 'sku', cost: 2 },
      { ...tokens, key: 'ann', cost: 30 },
    ];
    const { reservationId } = await limiter.reserve(cart, options);
    const [{ ticket }] = (await client.get('customer', { key: 'sku' })).balances[0].holds;
    await client.change({ action: 'cancel-hold', key: 'sku', name: 'stock', target: ticket });
    const figures = async () => [await stock.get('sku'), (await client.standing('ann', 'tokens')).used];
    return { limiter, clock, reservationId, figures, cart };
  }

  test.each([
    ['settle', undefined],
    ['cancel', undefined],
    ['amend', { hold: '1h' }],
  ])("the app's next %s frees the rest of a cart that support has cancelled, once", async (verb, argument) => {
    const { limiter, reservationId, figures } = await cancelledCart();
    expect(await figures()).toEqual([5, 30]);
    const results = await times(2, () => limiter[verb](reservationId, argument));
    expect([results.map(({ status }) => status), await figures()]).toEqual([
      ['closed', 'closed'],
      [5, 0],
    ]);
    expect(await limiter.settle(reservationId)).toEqual({ status: 'closed', closedBy: 'cancel' });
  });

  test('a cancelled cart stays cancelled for as long as another of its entries could be settled', async () => {
    const { limiter, clock, reservationId, figures } = await cancelledCart({ settleWithin: '5d' });
    clock.advance(3 * DAY);
    expect([await limiter.settle(reservationId), await figures()]).toEqual([
      { status: 'closed', closedBy: 'cancel' },
      [5, 0],
    ]);
  });

  test('a retry with the idempotency key of a cancelled cart does not bring it back', async () => {
    const options = { idempotencyKey: 'order-1' };
    const { limiter, cart, reservationId, figures } = await cancelledCart({}, options);
    expect(await limiter.reserve(cart, options)).toMatchObject({ replayed: true, reservationId });
    expect([await limiter.settle(reservationId), await figures()]).toEqual([
      { status: 'closed', closedBy: 'cancel' },
      [5, 0],
    ]);
  });

  test('the hold of a shadow limit is cancelled alone, and its preview says so', async () => {
    const { limiter } = make();
    const [real, shadow] = [false, true].map((is) => ({
      name: `is-${is}`,
      limit: 9,
      window: '1h',
      hold: '5m',
      shadow: is,
    }));
    const { standing, preview, change } = clientOf(createConsole({ limiter, limits: [real, shadow], authorize }));
    const { reservationId } = await limiter.reserve([real, shadow].map((each) => ({ ...each, key: 'ann' })));
    const [{ ticket }] = (await standing('ann', shadow.name)).holds;
    const asked = { action: 'cancel-hold', key: 'ann', name: shadow.name, target: ticket };
    expect((await preview(asked)).warning).toContain('can still be settled');
    await change(asked);
    expect(await limiter.settle(reservationId)).toEqual({ status: 'settled' });
  });

  test('cancelling a hold on oversold stock foresees what is free below 0', async () => {
    const { limiter, stock, get, preview, change } = setUp();
    await stock.set('sku', 10);
    await times(2, () => limiter.reserve({ counter: stock, key: 'sku', cost: 4 }));
    await stock.set('sku', 1);
    const [{ ticket }] = (await get('customer', { key: 'sku' })).balances[0].holds;
    const asked = { action: 'cancel-hold', key: 'sku', name: 'stock', target: ticket };
    expect([(await preview(asked)).after, (await change(asked)).after]).toEqual(
      Array(2).fill({ 'In all': 1, Held: 4, Free: -3 }),
    );
  });

  test.each([
    { window: '1h', align: 'first-hit' },
    { window: '1h', algorithm: 'sliding' },
    { window: '1h', algorithm: 'sliding-log' },
    { window: '100d', algorithm: 'token-bucket' },
    { window: 'month', credits: true, partition: 'team' },
    { algorithm: 'concurrency' },
  ])('a hold is listed and cancelled under %j', async (fields) => {
    const { limiter, clock } = make();
    const limit = { name: 'jobs', limit: 10, hold: '5m', ...fields };
    const { standing, change } = clientOf(createConsole({ limiter, limits: [limit], authorize }));
    await limiter.reserve({ ...limit, key: 'ann', cost: 3 }, { label: 'stuck' });
    clock.advance(1000);
    await limiter.reserve({ ...limit, key: 'ann', cost: 1 }, { label: 'fine' });
    const [{ ticket }] = (await standing('ann', 'jobs')).holds;
    await change({ action: 'cancel-hold', key: 'ann', name: 'jobs', target: ticket });
    expect(await standing('ann', 'jobs')).toMatchObject({ used: 1, holds: [{ amount: 1, label: 'fine' }] });
  });

  test('a statement has each period and line with its sources, and no cell is a formula', async () => {
    const { limiter, tokens, send } = setUp();
    await limiter.consume({ ...tokens, key: 'acme', cost: 1005 }, { label: '=cmd(),"é"' });
    const linesOf = async (more) =>
      (await (await send({ api: 'statement', key: 'acme', name: 'tokens', ...more })).text()).split('\r\n');
    const periods = await linesOf({});
    expect([periods[0], periods.at(-2)]).toEqual([
      'key,name,start,end,used,rollover,allowance,credits,overage',
      'acme,tokens,2026-12-14T23:00:00.000Z,2027-01-14T23:00:00.000Z,1005,0,1000,0,5',
    ]);
    expect((await linesOf({ journal: 1 })).slice(1)).toEqual([
      `acme,tokens,2026-12-25T17:05:00.000Z,consume,1005,"'=cmd(),""é""",0,1000,0,5`,
      '',
    ]);
  });

  test('the log is read in pages, newest first, and has no trace of a change that was turned away', async () => {
    const { change, get } = setUp();
    await inTurn(52, (index) => change({ action: 'ban', key: `user${index}` }));
    await change({ action: 'grant', key: 'ann', name: 'api', amount: 0 });
    const first = await get('log');
    const second = await get('log', { before: first.next });
    expect([first.entries.length, first.entries[0].key]).toEqual([50, 'user51']);
    expect([second.entries.map(({ key }) => key), second.next]).toEqual([['user1', 'user0'], undefined]);
  });
});

describeRedis('the console', (make) => {
  test("reads a customer's page with no scan, and the health of every server", async () => {
    const { limiter, admins } = make();
    const { tokens, get } = appOn(limiter);
    await limiter.reserve({ ...tokens, key: 'acme' });
    await Promise.all(admins.map((admin) => admin.config('RESETSTAT')));
    const [page, health] = [await get('customer', { key: 'acme' }), await get('health')];
    expect(page.faults).toEqual([]);
    expect(health).toMatchObject(
      admins.map(() => ({ isUp: true, version: expect.stringMatching(/^\d+\./), concerns: [] })),
    );
    for (const admin of admins) expect(await admin.info('commandstats')).not.toMatch(/cmdstat_\w*(scan|keys)/);
  });

  test('a corrupt value spoils one limit of the page, and a reset mends it', async () => {
    const { limiter, admins } = make({ prefix: 'corrupt' });
    const { get, change } = appOn(limiter);
    await limiter.consume({ ...login, key: 'ann' });
    for (const admin of admins)
      for (const key of await admin.keys('corrupt:*:login:*T*')) if (key.includes('ann')) await admin.set(key, 'abc');
    expect(await get('customer', { key: 'ann' })).toMatchObject({
      standings: { length: 3 },
      faults: [{ id: 'login', code: 'CORRUPT_VALUE' }],
    });
    expect(await change({ action: 'reset', key: 'ann', name: 'login' })).toMatchObject({
      before: { Used: 'corrupt' },
      after: { Used: 0 },
    });
  });
});
