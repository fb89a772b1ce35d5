/** Each release is built from the history, stores its data and stops. The present code must then open all of it. */
import { createLimiter } from 'tallygate';
import { describeKeyspaces } from '../support/keyspaces';
import { FIRST_RELEASE, LAST_RELEASE, useRelease } from '../support/release';
import { inTurn, linesOf, standing } from '../support/stores';

const MINUTE = 60_000;
const DAY = 86_400_000;

const FIRST_SHAPES = [
  { window: '1m' },
  { window: 'day', timeZone: 'Asia/Kolkata' },
  { window: 'month', timeZone: 'Europe/Paris', anchor: '2026-01-10', partition: 'eu' },
  { window: '1m', algorithm: 'sliding' },
  { window: '1m', algorithm: 'token-bucket' },
];
const LAST_SHAPES = [...FIRST_SHAPES, { window: '1m', align: 'first-hit' }, { window: '1m', algorithm: 'sliding-log' }];

/** A cart whose three keys are in three slots. `more` is added to each definition. */
function cartOn(limiter, more = {}) {
  const [wallet, stock] = ['wallet', 'stock'].map((name) => limiter.counter({ name, hold: '5m', ...more }));
  const orders = { name: 'orders', key: 'shop', limit: 10, window: 'day', hold: '5m', ...more };
  const lines = [
    { counter: stock, key: 'tv', cost: 2 },
    { ...orders, cost: 1 },
    { counter: wallet, key: 'ann', cost: 20 },
  ];
  return {
    fill: () => Promise.all([stock.set('tv', 10), wallet.set('ann', 100)]),
    reserve: (options = {}) => limiter.reserve(lines, options),
    journal: () => linesOf(limiter, { counter: wallet, key: 'ann' }),
    /** What has been taken from each line, and how much of that is held. */
    async counts() {
      const [[tv], order, [ann]] = [
        await stock.read(['tv']),
        await standing(limiter, orders),
        await wallet.read(['ann']),
      ];
      return { taken: [10 - tv.value, order.used, 100 - ann.value], held: [tv.held, order.held, ann.held] };
    },
  };
}

const NOTHING = [0, 0, 0];
const ESTIMATES = [2, 1, 20];
const KEYED = { idempotencyKey: 'cart-1' };

describe.each([
  [FIRST_RELEASE, FIRST_SHAPES, [undefined]],
  [LAST_RELEASE, LAST_SHAPES, [undefined, 12]],
])('what %s stored', (commit, shapes, partitionings) => {
  const release = useRelease(commit);

  describeKeyspaces(partitionings, (newKeyspace) => {
    /** `stored` is what `store` resolved to, on the release. */
    async function upgradeAfter(store) {
      const { clock, open } = await newKeyspace();
      const old = await open(release.createLimiter);
      const stored = await store(old, clock);
      await old.close();
      return { clock, stored, limiter: await open(createLimiter) };
    }

    test.each(shapes)('the usage, hold and idempotency key of %j', async (shape) => {
      const limit = { name: 'api', key: ['ann', 'é:{1}'], limit: 10, hold: '30s', ...shape };
      const { limiter, clock, stored } = await upgradeAfter(async (old) => {
        await old.consume({ ...limit, cost: 3 }, KEYED);
        return old.reserve({ ...limit, cost: 4 });
      });
      expect(await standing(limiter, limit)).toMatchObject({ remaining: 3, held: 4 });
      expect(await limiter.consume({ ...limit, cost: 3 }, KEYED)).toMatchObject({ replayed: true });
      expect(await limiter.settle(stored.reservationId, 6)).toMatchObject({ status: 'settled' });
      expect(await standing(limiter, limit)).toMatchObject({ remaining: 1, held: 0 });
      clock.advance(31 * DAY);
      expect(await standing(limiter, limit)).toMatchObject({ used: 0, remaining: 10 });
    });

    test('a sliding window’s last turn, and a bucket that refills', async () => {
      const sliding = { name: 'search', key: 'ann', limit: 10, window: '1m', algorithm: 'sliding' };
      const bucket = { name: 'burst', key: 'ann', limit: 10, window: '2m', algorithm: 'token-bucket' };
      const { limiter, clock } = await upgradeAfter((old) =>
        old.consume([sliding, bucket].map((each) => ({ ...each, cost: 8 }))),
      );
      clock.advance(MINUTE);
      expect((await limiter.peek([sliding, bucket])).limits).toMatchObject([{ used: 8 }, { used: 3 }]);
    });

    test('a grant', async () => {
      const plan = { name: 'plan', key: 'ann', limit: 10, window: 'month' };
      const { limiter } = await upgradeAfter((old) => old.grant(plan, 5));
      expect(await limiter.consume({ ...plan, cost: 15 })).toMatchObject({ allowed: true, limits: [{ remaining: 0 }] });
    });

    test('a lock-out and a concurrency slot', async () => {
      const login = { name: 'login', key: 'ann', limit: 1, window: '1m', blockFor: '1h' };
      const jobs = { name: 'jobs', key: 'ann', limit: 1, algorithm: 'concurrency', hold: '1m' };
      const { limiter, stored } = await upgradeAfter(async (old) => {
        await inTurn(2, () => old.consume(login));
        return old.consume(jobs);
      });
      expect(await limiter.peek(login)).toMatchObject({ reason: 'blocked', retryAfterMs: 60 * MINUTE });
      expect(await limiter.peek(jobs)).toMatchObject({ allowed: false });
      expect(await limiter.cancel(stored.reservationId)).toMatchObject({ status: 'cancelled' });
      expect(await limiter.peek(jobs)).toMatchObject({ allowed: true });
    });

    test.each([{}, { lower: -50, upper: 50 }, { window: 'day' }, { ttl: '1h' }, { shards: 3 }])(
      'a counter with %j',
      async (options) => {
        const on = (limiter) => limiter.counter({ name: 'points', ...options });
        const { limiter } = await upgradeAfter(async (old) => {
          await on(old).set('ann', 40);
          await on(old).add('ann', -7, KEYED);
        });
        expect(await on(limiter).add('ann', -7, KEYED)).toMatchObject({ ok: true, replayed: true });
        expect(await on(limiter).get('ann')).toBe(33);
        expect(await on(limiter).add('ann', -33)).toMatchObject({ ok: true, value: 0 });
      },
    );

    describe.each([{}, KEYED])('a reservation across slots, with %j', (options) => {
      async function upgradeWithCart(more = {}, then = (_old, _id) => undefined) {
        const { stored: id, ...upgraded } = await upgradeAfter(async (old) => {
          const cart = cartOn(old, more);
          await cart.fill();
          const { reservationId } = await cart.reserve(options);
          await then(old, reservationId);
          return reservationId;
        });
        return { ...upgraded, id, cart: cartOn(upgraded.limiter, more) };
      }

      async function expectEnded({ limiter, cart, clock, id }, taken) {
        expect(await cart.counts()).toEqual({ taken, held: NOTHING });
        if (options === KEYED && taken !== NOTHING) expect(await cart.reserve(KEYED)).toMatchObject({ replayed: true });
        // Neither a repeat nor the end of its hold may move anything again.
        for (const ms of [0, 20 * MINUTE]) {
          clock.advance(ms);
          expect(await limiter.settle(id)).toMatchObject({ status: 'closed' });
          expect(await limiter.cancel(id)).toMatchObject({ status: 'closed' });
          expect(await cart.counts()).toEqual({ taken, held: NOTHING });
        }
      }

      test('is settled at its estimates', async () => {
        const upgraded = await upgradeWithCart();
        const { limiter, cart, id } = upgraded;
        expect(await cart.counts()).toEqual({ taken: ESTIMATES, held: ESTIMATES });
        const retried = options === KEYED ? (await cart.reserve(KEYED)).reservationId : id;
        expect(await limiter.settle(retried)).toMatchObject({ status: 'settled' });
        await expectEnded(upgraded, ESTIMATES);
      });

      test('is settled at other costs', async () => {
        const upgraded = await upgradeWithCart();
        const result = await upgraded.limiter.settle(upgraded.id, { stock: 1, orders: 3, wallet: 35 });
        expect(result).toMatchObject({ status: 'settled' });
        await expectEnded(upgraded, [1, 3, 35]);
      });

      test('is cancelled', async () => {
        const upgraded = await upgradeWithCart();
        expect(await upgraded.limiter.cancel(upgraded.id)).toMatchObject({ status: 'cancelled' });
        await expectEnded(upgraded, NOTHING);
      });

      test('is amended, then settled', async () => {
        const upgraded = await upgradeWithCart();
        const { limiter, id } = upgraded;
        expect(await limiter.amend(id, { costs: { stock: 4, wallet: 5 } })).toMatchObject({ status: 'amended' });
        expect(await limiter.settle(id)).toMatchObject({ status: 'settled' });
        await expectEnded(upgraded, [4, 1, 5]);
      });

      test('lapses on time', async () => {
        const { cart, clock } = await upgradeWithCart();
        clock.advance(5 * MINUTE - 1);
        expect(await cart.counts()).toEqual({ taken: ESTIMATES, held: ESTIMATES });
        clock.advance(1);
        expect(await cart.counts()).toEqual({ taken: NOTHING, held: NOTHING });
      });

      test.each([
        ['settle', ESTIMATES],
        ['cancel', NOTHING],
      ])('stays closed after the release’s own %s', async (verb, taken) => {
        await expectEnded(await upgradeWithCart({}, (old, id) => old[verb](id)), taken);
      });

      // The first release has no `amend`, `settleWithin` or journal.
      if (commit === FIRST_RELEASE) return;

      test.each([
        ['settle', 'settled', [4, 0, 5]],
        ['cancel', 'cancelled', NOTHING],
      ])('keeps the release’s amendment for a %s', async (verb, status, taken) => {
        const upgraded = await upgradeWithCart({}, (old, id) => old.amend(id, { costs: [4, 0, 5], hold: '10m' }));
        upgraded.clock.advance(9 * MINUTE);
        expect(await upgraded.cart.counts()).toEqual({ taken: [4, 0, 5], held: [4, 0, 5] });
        expect(await upgraded.limiter[verb](upgraded.id)).toMatchObject({ status });
        await expectEnded(upgraded, taken);
      });

      test('is settled late within its settleWithin, in the order given, and journalled', async () => {
        const upgraded = await upgradeWithCart({ settleWithin: '1h', retain: '1d', journal: true });
        upgraded.clock.advance(10 * MINUTE);
        expect(await upgraded.limiter.settle(upgraded.id, [1, 3, 35])).toMatchObject({ status: 'settled', late: true });
        await expectEnded(upgraded, [1, 3, 35]);
        expect(await upgraded.cart.journal()).toMatchObject([{ amount: 100 }, { verb: 'settle', amount: -35 }]);
      });
    });
  });
});
