// The customers, plans and traffic that fill the demo's console.
import { type Counter, definePlans, ipKey, type Limiter } from 'tallygate';
import type { SearchResult } from 'tallygate/console';

interface Customer {
  label: string;
  plan: 'free' | 'pro' | 'scale';
  timeZone: string;
  /** Searches a minute, and tokens a month. */
  pace: number;
  appetite: number;
}

const [MINUTE, DAY] = [60_000, 86_400_000];

const CUSTOMERS: ReadonlyMap<string, Customer> = new Map([
  ['acme', { label: 'Acme Ltd', plan: 'pro', timeZone: 'Europe/London', pace: 34, appetite: 1_050_000 }],
  [
    'globex',
    { label: 'Globex Corporation', plan: 'scale', timeZone: 'America/New_York', pace: 46, appetite: 6_200_000 },
  ],
  ['initech', { label: 'Initech', plan: 'free', timeZone: 'America/Chicago', pace: 19, appetite: 9000 }],
  ['umbrella', { label: 'Umbrella Labs', plan: 'pro', timeZone: 'Europe/Paris', pace: 14, appetite: 640_000 }],
  ['hooli', { label: 'Hooli', plan: 'free', timeZone: 'Asia/Tokyo', pace: 5, appetite: 4000 }],
]);

/** Their periods began 19 days ago, whenever the demo is run. */
const anchor: Date = new Date(Date.now() - (Date.now() % DAY) - 19 * DAY);
anchor.setUTCFullYear(anchor.getUTCFullYear() - 2);

const { search, tokens } = definePlans({
  limits: {
    search: { window: '1m' },
    tokens: { window: 'month', hold: '30m', retain: '400d', journal: true, credits: true },
  },
  plans: {
    free: { search: 20, tokens: 10_000 },
    pro: { search: 60, tokens: { limit: 1_000_000, rollover: 250_000, overage: 200_000 } },
    scale: { search: 600, tokens: { limit: 10_000_000, overage: Infinity } },
  },
  account(key) {
    const customer = CUSTOMERS.get(key);
    return customer && { plan: customer.plan, timeZone: customer.timeZone, anchor };
  },
});
const login = { name: 'login', limit: 5, window: '15m', blockFor: '1h' };
const trial = { name: 'search-tighter', limit: 40, window: '1m', shadow: true };

export const SAMPLE_LIMITS = [search, tokens, trial, login];

export function findCustomers(text: string): SearchResult[] {
  const all = [...CUSTOMERS].map(([key, { label }]) => ({ key, label }));
  return all.filter(({ key, label }) => `${key} ${label}`.toLowerCase().includes(text.toLowerCase()));
}

let agoMs = 0;

/** It runs behind while the past is filled in. */
export const clock = (): number => Date.now() - agoMs;

/** As many as `mean` on average. */
function some(mean: number, call: () => Promise<unknown>): Promise<unknown> {
  return Promise.all(Array.from({ length: Math.floor(mean + Math.random()) }, call));
}

/** The calls of a share of one minute. */
function traffic(limiter: Limiter, seats: Counter, share: number): Promise<unknown> {
  const tide = share * (1 + 0.3 * Math.sin(clock() / (5 * MINUTE)));
  const calls = [...CUSTOMERS].flatMap(([key, { pace, appetite }]) => [
    some(pace * tide * (0.8 + 0.4 * Math.random()), () =>
      limiter.consume([
        { ...search, key },
        { ...trial, key },
      ]),
    ),
    some((pace * tide) / 12, () => limiter.consume({ ...tokens, key, cost: Math.ceil(appetite / 4000) })),
  ]);
  const visitor = (): string => `198.51.100.${Math.ceil(Math.random() * 200)}`;
  const isUnderAttack = agoMs < 24 * MINUTE;
  return Promise.all([
    ...calls,
    some(8 * tide, () => limiter.consume({ ...login, key: ipKey(visitor()) })),
    some(isUnderAttack ? 7 * tide : 0, () => limiter.consume({ ...login, key: ipKey('203.0.113.7') })),
    some(4 * tide, async () => {
      const label = `cart-${1000 + Math.floor(Math.random() * 9000)}`;
      const cart = {
        counter: seats,
        key: Math.random() < 0.7 ? 'opening-night' : 'matinee',
        cost: Math.ceil(Math.random() * 4),
      };
      const { reservationId } = await limiter.reserve(cart, { label });
      if (reservationId && Math.random() < 0.5) await limiter.settle(reservationId);
    }),
  ]);
}

/** Says whether this process is to fill in the past. A restart or a second process finds it there already. */
export async function fillPastYear(limiter: Limiter): Promise<boolean> {
  if (!(await limiter.counter({ name: 'demo' }).set('filled', 1, { ifAbsent: true })).ok) return false;
  for (let months = 11; months >= 0; months--) {
    agoMs = months * 30.4 * DAY + 4 * DAY;
    if (months === 3) await limiter.credits({ ...tokens, key: 'acme' }).add({ id: 'order-1042', amount: 100_000 });
    const share = months === 0 ? 0.7 : 1.05 - months / 22 + 0.1 * Math.sin(2 * months);
    await Promise.all(
      [...CUSTOMERS].map(([key, { appetite }]) =>
        limiter.consume({ ...tokens, key, cost: Math.round(appetite * share) }),
      ),
    );
  }
  const pack = { id: 'order-1187', amount: 50_000, expiresAt: clock() + 90 * DAY };
  await limiter.credits({ ...tokens, key: 'acme' }).add(pack);
  return true;
}

export async function fillPastHour(limiter: Limiter, seats: Counter): Promise<void> {
  await Promise.all([seats.set('opening-night', 5000), seats.set('matinee', 2000)]);
  for (agoMs = 59 * MINUTE; agoMs > 0; agoMs -= MINUTE) await traffic(limiter, seats, 1);
  // Acme starts a job that takes all that it has left.
  const acme = { ...tokens, key: 'acme' };
  const left = (await limiter.peek(acme)).limits[0]?.remaining ?? 0;
  await limiter.consume({ ...acme, cost: Math.max(0, left - 120_000) }, { label: 'import-77' });
  await limiter.reserve({ ...acme, cost: Math.min(left, 120_000) }, { label: 'import-78' });
  await limiter.override(
    { key: 'umbrella', name: 'search' },
    { limit: 200, for: '30d', note: 'Trial of Scale, ticket 812' },
  );
}

export function keepBusy(limiter: Limiter, seats: Counter): void {
  // An outage is for the console to show.
  setInterval(() => traffic(limiter, seats, 1 / 60).catch(() => undefined), 1000).unref();
}
