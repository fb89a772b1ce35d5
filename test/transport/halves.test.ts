import { engineOf, parseLimit } from '@tallygate/core';
import { eventually } from '../support/faults';
import { describeRedis, standing } from '../support/stores';

describeRedis('a reply that is shared out in two halves', (setUp) => {
  test('reaches every caller, though another joins a job of the first half that is being sent again', async () => {
    const { limiter, clock } = setUp();
    const api = { name: 'api', limit: 10, window: '1h', partition: 'all' };
    // A charge that does not expect this hold is sent again.
    await limiter.reserve({ ...api, key: 'held', hold: '1m' });
    const { bare, runtime } = engineOf(limiter).stores;
    // The steps of a sale on shards share their deadline in this way.
    const deadline = runtime.now() + 5000;
    const heard = [];
    const charge = async (key) => {
      await bare.apply({ verb: 'charge', operations: [parseLimit({ ...api, key })], now: clock(), deadline });
      heard.push(key);
    };
    const others = Array.from({ length: 20 }, (_, index) => `k${index}`);
    charge('held');
    charge('first').then(() => charge('held'));
    others.forEach(charge);
    await eventually(() => expect(heard.sort()).toEqual(['first', 'held', 'held', ...others].sort()));
    expect(await standing(limiter, { ...api, key: 'held' })).toMatchObject({ used: 3 });
  });
});
