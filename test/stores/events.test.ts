import { describeStores, inTurn } from '../support/stores';

const api = { name: 'api', limit: 1, window: '1m', key: 'ann', hold: '1m' };

function heard(limiter, event) {
  const all = [];
  limiter.on(event, (each) => all.push(each));
  return all;
}

describeStores('events', (setUp) => {
  test('decision gets every consume and reserve, and no peek', async () => {
    const { limiter } = setUp();
    const decisions = heard(limiter, 'decision');
    const first = await limiter.consume(api);
    await limiter.peek(api);
    const second = await limiter.reserve(api);
    expect(decisions).toHaveLength(2);
    expect(decisions[0]).toBe(first);
    expect(decisions[1]).toBe(second);
  });

  test('counter gets the status of every method', async () => {
    const { limiter } = setUp();
    const events = heard(limiter, 'counter');
    const stock = limiter.counter({ name: 'stock', upper: 5, mustExist: true });
    await stock.add('sku', 1);
    await inTurn(2, () => stock.set('sku', 1, { ifAbsent: true }));
    await stock.add('sku', 9);
    await stock.add('sku', 9, { policy: 'clamp' });
    await inTurn(2, () => stock.add('sku', -1, { idempotencyKey: 'order' }));
    await stock.add('sku', -2, { idempotencyKey: 'order' }).catch(() => undefined);
    await stock.get('sku');
    await stock.reset('sku');
    expect(events.map(({ name, method, status }) => `${name} ${method} ${status}`)).toEqual([
      'stock add missing',
      'stock set ok',
      'stock set exists',
      'stock add exhausted',
      'stock add clamped',
      'stock add ok',
      'stock add replayed',
      'stock add error',
      'stock get ok',
      'stock reset ok',
    ]);
  });

  test.each([
    [
      'throws',
      () => {
        throw new Error('boom');
      },
    ],
    ['rejects', () => Promise.reject(new Error('boom'))],
  ])('a listener that %s breaks no decision and no other listener, and is reported once', async (_how, listener) => {
    const { limiter } = setUp();
    const warnings = heard(limiter, 'warning');
    const decisions = heard(limiter.on('decision', listener), 'decision');
    expect((await inTurn(3, () => limiter.consume(api))).map(({ allowed }) => allowed)).toEqual([true, false, false]);
    expect(decisions).toHaveLength(3);
    expect(warnings).toEqual([{ code: 'CALLBACK_FAILED', message: 'a decision listener threw "boom"' }]);
  });

  test('a listener that throws something with no text breaks no decision', async () => {
    const { limiter } = setUp();
    const warnings = heard(limiter, 'warning');
    for (const thrown of [Object.create(null), { message: 7n }]) {
      limiter.on('decision', () => {
        throw thrown;
      });
    }
    expect((await limiter.consume(api)).allowed).toBe(true);
    expect(warnings).toEqual([{ code: 'CALLBACK_FAILED', message: 'a decision listener threw "(an object)"' }]);
  });

  test('off removes one listener, even while it is being called', async () => {
    const { limiter } = setUp();
    const once = jest.fn(() => limiter.off('decision', once));
    const decisions = heard(limiter.on('decision', once), 'decision');
    await inTurn(2, () => limiter.consume(api));
    expect(once).toHaveBeenCalledTimes(1);
    expect(decisions).toHaveLength(2);
  });
});
