import fc from 'fast-check';
import { seeded } from '../support/property';
import { START, useLimiters } from '../support/stores';

const make = useLimiters(() => ({ clock: () => START }));
const vendor = { name: 'vendor', key: 'all', limit: 10, window: '1m' };
const DAY = 86_400_000;
const spent = (reset, more = {}) => ({ 'X-RateLimit-Remaining': '0', 'X-RateLimit-Reset': reset, ...more });

test.each([
  [{ 'Retry-After': ' 7 ' }, 7000],
  [{ 'Retry-After': '0.25' }, 250],
  [{ 'Retry-After': '5, 9' }, 9000],
  [{ 'Retry-After': 'Fri, 25 Dec 2026 17:06:00 GMT' }, 60_000],
  [{ 'Retry-After': 'Friday, 25-Dec-26 17:06:00 GMT' }, 60_000],
  [{ 'Retry-After': 'Fri Dec 25 17:06:00 2026' }, 60_000],
  [{ 'Retry-After': 'Fri, 25 Dec 2026 12:00:30 GMT', Date: 'Fri, 25 Dec 2026 12:00:00 GMT' }, 30_000],
  [{ 'Retry-After': 'Thu, 24 Dec 2026 17:06:00 GMT' }, 0],
  [{ 'Retry-After': 'Fri, 31 Dec 9999 23:59:59 GMT' }, DAY],
  [{ 'Retry-After': '9'.repeat(400) }, DAY],
  [spent('30', { 'Retry-After': '2' }), 2000],
  [spent('30', { 'Retry-After': 'later' }), 30_000],
  [{ RateLimit: '"burst";r=0;t=30, "daily";r=9;t=600' }, 30_000],
  [{ RateLimit: '"burst";r=0;t=30, "daily";r=0;t=600' }, 600_000],
  [{ RateLimit: '"a, b;r=0;t=99";r=1;t=30' }, 0],
  [{ RateLimit: 'limit=100, remaining=0, reset=12' }, 12_000],
  [{ RateLimit: 'limit=100, remaining=1, reset=12' }, 0],
  [{ 'RateLimit-Remaining': '0', 'RateLimit-Reset': '8' }, 8000],
  [spent(String(START / 1000 + 45)), 45_000],
  [spent(String(START + 450)), 450],
  [spent('2026-12-25T17:05:09Z'), 9000],
  [spent(String(START / 1000 + 45), { 'X-RateLimit-Reset-After': '1.5' }), 1500],
  [spent('30', { 'X-RateLimit-Remaining': '1' }), 0],
  [{ 'X-Rate-Limit-Remaining': '0', 'X-Rate-Limit-Reset': '4' }, 4000],
  [{ 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '6m0.5s', 'x-ratelimit-reset': '1' }, 360_500],
  [{ 'X-RateLimit-Remaining': '0' }, 0],
  [{ 'X-RateLimit-Reset': '30' }, 0],
])('%j is a pause of %d ms', async (headers, ms) => {
  expect(await make().pause(vendor, new Headers(headers))).toBe(ms);
});

test.each(['', 'soon', '-5', '1e9', '0x10', 'NaN', 'Infinity', 'year 2099', '12 apples', '1'.repeat(5000)])(
  'what cannot be read gives no pause (%#)',
  async (text) => {
    const headers = spent(text, { 'Retry-After': text, RateLimit: `"a";r=0;t=${text.replace(' ', '')}` });
    expect(await make().pause(vendor, new Headers(headers))).toBe(0);
  },
);

test('no text throws, or gives other than whole milliseconds up to a day', () => {
  const limiter = make();
  const piece = fc.constantFrom(
    ...'0|1|99999999999|.|,|;| |"|\\|r=0|t=|reset=|remaining=0|s|m|GMT|-|\u0000'.split('|'),
  );
  const text = fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join(''));
  const name = fc.constantFrom('retry-after', 'date', 'ratelimit', 'x-ratelimit-remaining', 'x-ratelimit-reset');
  let key = 0;
  return fc.assert(
    fc.asyncProperty(fc.dictionary(name, text), async (headers) => {
      const ms = await limiter.pause({ ...vendor, key: key++ }, { headers });
      expect(Number.isInteger(ms) && ms >= 0 && ms <= DAY).toBe(true);
    }),
    seeded(1000),
  );
});
