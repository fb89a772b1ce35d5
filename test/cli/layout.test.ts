import { decodeKey, encodeKey, parsePolicy, parseStoredKey } from '@tallygate/core';
import fc from 'fast-check';
import { kindOf } from '../../packages/console/src/command/entry';
import { seeded } from '../support/property';

const text = fc.oneof(
  fc.constantFrom(
    'holds',
    'block',
    'slots',
    'tokens',
    'entries',
    '1m',
    'day',
    '~once',
    'a~1',
    '%41',
    '(a,b)',
    '\ud800',
    '\ufeff.',
  ),
  fc.string({ unit: 'binary', minLength: 1, maxLength: 6 }),
);
const key = fc.oneof(
  text,
  fc.array(fc.oneof(text, fc.array(text, { minLength: 1, maxLength: 2 })), { minLength: 1, maxLength: 2 }),
);
const rule = fc.constantFrom(
  ...['250ms', '1500ms', '1s', '90s', '1m', '1h30m', '1d', 'day', 'month'].map((window) => ({ window })),
  { window: 'week', timeZone: 'Asia/Kathmandu', anchor: '2026-01-31T09:00:07.123Z' },
  { window: '1m', algorithm: 'token-bucket' },
  { window: '1m', algorithm: 'sliding-log' },
  { window: '1m', align: 'first-hit' },
  { algorithm: 'concurrency', hold: '1m' },
);

test('any key that the limiter writes is read back as the key, name and kind that made it', () => {
  const instant = fc.integer({ min: 0, max: Date.UTC(2100, 0) });
  fc.assert(
    fc.property(
      key,
      text.filter((name) => name.trim() !== ''),
      rule,
      instant,
      (key, name, rule, now) => {
        const policy = parsePolicy({ name, ...rule });
        const { path, end } = policy.periodAt(now);
        const read = (suffix) => {
          const { place, ...rest } = parseStoredKey('tg:1:{', `tg:1:{org}/${encodeKey(key)}${suffix}`);
          return { ...rest, place: { ...place, kind: kindOf(place), window: place.window?.name } };
        };
        const kind = rule.algorithm ?? rule.align ?? 'window';
        const window = policy.window?.name;

        expect(decodeKey(read(path).id)).toEqual(key);
        expect(read(path)).toMatchObject({ content: 'cell', partition: 'org', place: { name, kind, window } });
        expect(read(path).place.end).toBe(kind === 'window' && policy.window.lengthMs ? end : undefined);
        expect(read(`${path}:holds`)).toMatchObject({ content: 'holds', cellKey: read(path).redisKey });
        expect(read(policy.blockPath).place).toMatchObject({ name, kind: 'block', window });
      },
    ),
    seeded(500),
  );
});
