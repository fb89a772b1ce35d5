import { MAX } from '../input/values.js';
import type { Algorithm } from '../jobs/algorithm.js';
import type { LogEntry, Tally } from '../jobs/tally.js';
import { allowance, moveUsage, storedValue, untilOldestEnds, usageRoom, windowLength } from './usage.js';

/** Entries are replaced and never changed, so a tally that is not saved leaves the stored ones as they were. */
function setEntries(tally: Tally, entries: readonly LogEntry[]): void {
  tally.entries = entries;
  tally.startedAt = entries[0]?.at;
}

/** Every charge counts for one window's length. */
export const SLIDING_LOG: Algorithm = {
  name: 'sliding-log',
  chosenBy: { algorithm: 'sliding-log', align: 'clock' },
  keys: {
    kind: 'sliding-log',
    suffix: 'log',
    window: 'one',
    readsPrevious: false,
    hasEntries: true,
    endsAt: ({ expiresAt }) => expiresAt,
  },

  calendars: false,
  burst: false,
  grants: false,
  leases: false,
  releases: false,
  marks: false,
  history: false,
  maxLimit: 10_000,
  isStock: false,
  isSlot: false,
  isPlainCount: false,
  weight: 2,

  refresh(tally) {
    const { entries = [], now } = tally;
    let aged = 0;
    for (const { at, amount } of entries) {
      if (at + windowLength(tally) > now) break;
      tally.value -= amount;
      aged++;
    }
    if (aged > 0) setEntries(tally, entries.slice(aged));
  },
  room: usageRoom,
  book(tally, cost, at = tally.now) {
    const { entries = [], startedAt, expiresAt = 0 } = tally;
    const endsAt = at + windowLength(tally);
    if (endsAt <= tally.now) return 0;
    const place = entries.findLastIndex((entry) => entry.at < at) + 1;
    const before = entries[place]?.at === at ? entries[place].amount : 0;
    const booked = Math.max(-before, Math.min(cost, MAX - tally.value)) + 0;
    if (booked === 0) return 0;
    const amount = before + booked;
    setEntries(tally, entries.toSpliced(place, before > 0 ? 1 : 0, ...(amount > 0 ? [{ at, amount }] : [])));
    if (amount > 0) tally.expiresAt = Math.max(startedAt === undefined ? 0 : expiresAt, endsAt);
    return booked;
  },
  move: moveUsage,
  charged: undefined,
  foresee(tally, wanted) {
    let freed = 0;
    const last = tally.entries?.find(({ amount }) => {
      freed += amount;
      return freed >= wanted;
    });
    tally.fitsAt = last && last.at + windowLength(tally);
  },
  expiry: ({ startedAt, expiresAt, now }) => (startedAt === undefined ? now : expiresAt),
  expiryIs: 'stored',

  capacity: allowance,
  used: storedValue,
  resetAfterMs: untilOldestEnds,
  waitMs: ({ fitsAt = Infinity, now }) => fitsAt - now,
  quotaWindowMs: windowLength,
  quotaUnit: undefined,
};
