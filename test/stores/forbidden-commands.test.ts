import { holdRepeats } from '../support/steps';
import { describeRedis, linesOf, standing } from '../support/stores';

async function without(command, admins, work) {
  const allow = (sign) => Promise.all(admins.map((admin) => admin.acl('SETUSER', 'default', sign + command)));
  await allow('-');
  await work().finally(() => allow('+'));
}

describeRedis('a journal that the ACL forbids', (setUp) => {
  const plain = { name: 'api', limit: 10, window: 'day', key: 'ann', hold: '1m' };
  const booked = { ...plain, name: 'tokens', retain: '1d', journal: true };

  test.each([
    ['beside it', 'ann', {}],
    ['beside it, with an idempotency key', 'ann', { idempotencyKey: 'order' }],
    ['on another key', 'bob', {}],
  ])('charges nothing to a plain limit %s', async (_, key, options) => {
    const { limiter, admins } = setUp();
    const limits = [{ ...plain, key }, booked].map((limit) => ({ ...limit, hold: undefined }));
    await without('xadd', admins, async () => {
      // The first shares its call, and takes the receipt before the journal is tried.
      const decisions = await Promise.all([
        limiter.consume({ ...plain, name: 'other' }),
        limiter.consume(limits, options),
      ]);
      expect(decisions).toMatchObject([{ allowed: true }, { allowed: false, reason: 'store-error' }]);
      await limiter.flush();
      expect((await limiter.peek(limits)).limits).toMatchObject([{ used: 0 }, { used: 0 }]);
    });
  });

  test('is no reason to fail a read', async () => {
    const { limiter, admins } = setUp();
    const wallet = limiter.counter({ name: 'wallet', retain: '1d', journal: true });
    await wallet.add('ann', 5);
    await without('xrevrange', admins, async () => expect(await wallet.get('ann')).toBe(5));
  });

  test.each(['xadd', 'xlen', 'xrevrange'])(
    'leaves a reservation open when it cannot settle for want of %s',
    async (command) => {
      const { limiter, admins } = setUp();
      const { reservationId } = await limiter.reserve([plain, booked]);
      // The limiter's own next try would race the second `settle` below.
      const again = holdRepeats();
      await without(command, admins, async () => {
        await expect(limiter.settle(reservationId, 4)).rejects.toMatchObject({ name: 'TallygateError' });
        expect(await standing(limiter, plain)).toMatchObject({ used: 1, held: 1 });
      }).finally(again.restore);
      expect(again.verbs).toEqual(['settle']);
      expect(await limiter.settle(reservationId, 4)).toEqual({ status: 'settled' });
      expect(await linesOf(limiter, booked)).toMatchObject([{ verb: 'settle', amount: 4 }]);
    },
  );
});

describeRedis('a server that will not lengthen a key', (setUp) => {
  test.each([
    ['pexpire', { window: 'day' }, { retain: '90d' }],
    ['set', { window: '1m', algorithm: 'token-bucket' }, { limit: 1 }],
  ])('still answers a peek, without %s', async (command, fields, changes) => {
    const { limiter, admins } = setUp();
    const limit = { name: 'api', limit: 10, key: 'ann', ...fields };
    await limiter.consume({ ...limit, cost: 4 });
    await without(command, admins, async () =>
      expect((await standing(limiter, { ...limit, ...changes })).used).toBe(4),
    );
  });
});
