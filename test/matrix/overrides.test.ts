import { eventually, useRig } from '../support/faults';
import { describeStores, times } from '../support/stores';

jest.setTimeout(240_000);

const api = { name: 'api', limit: 1000, window: '1m' };
const BAN = { limit: 0 };
/** A slow machine takes many seconds just to make 100,000 calls, and no test here is about speed. */
const PATIENT = { timeout: '200s' };

describeStores('100,000 overrides', (make) => {
  test('are the most, though one can be replaced, and one that has ended makes room', async () => {
    const { limiter, clock } = make(PATIENT);
    await times(100_000, (key) => limiter.override({ key }, BAN));
    await expect(limiter.override({ key: 'one more' }, BAN)).rejects.toMatchObject({ code: 'STORE_FULL' });
    await limiter.override({ key: 7 }, { limit: 1, for: '1s' });
    clock.advance(1000);
    await limiter.override({ key: 'one more' }, BAN);
    expect(await limiter.overrides()).toHaveLength(100_000);
    const decisions = await times(100_000, (key) => limiter.peek({ ...api, key }));
    expect(decisions.filter(({ degraded }) => degraded).length).toBe(0);
    expect(decisions.flatMap(({ allowed }, key) => (allowed ? key : []))).toEqual([7]);
  });
});

describe('a process that has missed more clearings than Redis remembers', () => {
  const rig = useRig();

  test('reads the overrides anew', async () => {
    const { url, admin } = await rig.server();
    const [support, app] = [0, 1].map(() => rig.limiter(url, { prefix: 'tg', ...PATIENT }));
    const reasons = () => Promise.all(['ann', 'bob'].map(async (key) => (await app.peek({ ...api, key })).reason));
    await Promise.all(['ann', 'bob'].map((key) => support.override({ key }, BAN)));
    expect(await reasons()).toEqual(['blocked', 'blocked']);
    await support.clearOverride({ key: 'ann' });
    await times(100_000, (key) => Promise.all([support.override({ key }, BAN), support.clearOverride({ key })]));
    expect(await admin.zscore('tg:1:{~}:~overrides:cleared', 'ann')).toBeNull();
    await eventually(async () => expect(await reasons()).toEqual([undefined, 'blocked']));
  });
});
