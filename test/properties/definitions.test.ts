/**
 * Every call has a definition of its own. The models forget a figure only when no definition that has met it needs it
 * any more, so a store that forgets sooner disagrees.
 */
import fc from 'fast-check';
import { seeded } from '../support/property';
import { describeStores, linesOf } from '../support/stores';
import { withPassingTime } from '../support/time';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
/** Time passes in quarters of an hour, from five past. Windows and holds end on the quarter, clear of any call. */
const QUARTER = 15 * MINUTE;
const HOLD = 55 * MINUTE;
const OFFSETS = { 'Asia/Tokyo': 9, 'Africa/Lagos': 1, UTC: 0, 'Pacific/Honolulu': -10 };

const oneOf = (...values) => fc.constantFrom(...values);
const timeZone = oneOf(...Object.keys(OFFSETS));

/** Counts for each window. `charge` returns how to give the cost back. */
function windows(lengthMs) {
  const counts = new Map();
  const countOf = (number, now, needsUntil) => {
    if (!(counts.get(number)?.until > now)) counts.set(number, { used: 0, until: 0 });
    const count = counts.get(number);
    if (count.until > now) count.until = Math.max(count.until, needsUntil);
    return count;
  };
  return ({ limit, algorithm, timeZone = 'UTC', retain = 0 }, now) => {
    const offsetMs = OFFSETS[timeZone] * HOUR;
    const number = Math.floor((now + offsetMs) / lengthMs);
    const end = (number + 1) * lengthMs - offsetMs;
    const slides = algorithm === 'sliding';
    const needsUntil = end + (slides ? lengthMs : retain);
    const count = countOf(number, now, needsUntil);
    const carried = slides ? Math.ceil((countOf(number - 1, now, end).used * (end - now)) / lengthMs) : 0;
    return {
      room: () => limit - count.used - carried,
      charge(cost, heldUntil) {
        count.used += cost;
        count.until = Math.max(count.until, needsUntil, heldUntil);
        return () => {
          count.used -= cost;
        };
      },
    };
  };
}

function bucket() {
  const stored = { out: 0, at: 0, until: 0 };
  return ({ limit, burst }, now) => {
    const keep = () => Math.max(stored.until, stored.at + (stored.out * HOUR) / limit);
    if (stored.until <= now) stored.out = 0;
    stored.until = keep();
    const out = () => Math.max(0, stored.out - ((now - stored.at) * limit) / HOUR);
    return {
      room: () => burst - out(),
      charge(cost) {
        Object.assign(stored, { out: out() + cost, at: now });
        stored.until = keep();
      },
    };
  };
}

function stock() {
  let value = 0;
  return ({ lower }) => ({
    room: () => value - lower,
    charge(cost) {
      value -= cost;
      return () => {
        value += cost;
      };
    },
  });
}

const held = { hold: oneOf(HOLD) };
const KINDS = {
  'an hour whose limit, algorithm and retain change': {
    model: () => windows(HOUR),
    quarters: oneOf(1, 1, 2),
    fields: fc.oneof(
      fc.record({ window: oneOf('1h'), limit: oneOf(4, 1000), retain: oneOf(undefined, QUARTER, 3 * HOUR), ...held }),
      fc.record({ window: oneOf('1h'), limit: oneOf(0, 1000, 2000), algorithm: oneOf('sliding'), ...held }),
    ),
  },
  'a day whose limit and zone change': {
    model: () => windows(DAY),
    quarters: oneOf(1, 8, 20, 36),
    fields: fc.record({ window: oneOf('day'), limit: oneOf(4, 1000), timeZone, ...held }),
  },
  'a journalled day whose zone and retain change': {
    model: () => windows(DAY),
    quarters: oneOf(1, 8, 20, 36),
    fields: fc.record({
      window: oneOf('day'),
      limit: oneOf(9),
      timeZone,
      retain: oneOf(HOUR, DAY),
      journal: oneOf(true),
      ...held,
    }),
  },
  'a bucket whose rate and burst change': {
    model: bucket,
    quarters: oneOf(1, 1, 2),
    fields: fc.record({
      window: oneOf('1h'),
      algorithm: oneOf('token-bucket'),
      limit: oneOf(4, 8, 400),
      burst: oneOf(5, 20),
    }),
  },
  'a counter whose bounds change': {
    model: stock,
    quarters: oneOf(1, 4),
    fields: fc.record({ lower: oneOf(-5, -20, -60), upper: oneOf(-4, 0, 10), ...held }),
  },
};

function programOf({ fields, quarters }) {
  const call = fc.record({ verb: oneOf('consume', 'consume', 'reserve', 'peek'), fields, cost: oneOf(1, 2, 5) });
  const close = fc.record({ verb: oneOf('settle', 'cancel') });
  return fc.array(fc.oneof(call, call, call, close, fc.record({ quarters }), fc.record({ quarters })), {
    minLength: 25,
    maxLength: 40,
  });
}

async function run({ limiter, clock, pass }, meet, steps) {
  let open = [];
  for (const { verb, fields, cost, quarters } of steps) {
    if (quarters) {
      await pass(quarters * QUARTER);
      for (const { lapsesAt, giveBack } of open) if (lapsesAt <= clock.now) giveBack();
      open = open.filter(({ lapsesAt }) => lapsesAt > clock.now);
    } else if (fields) {
      const definition = { name: 'api', ...fields };
      const entry = { ...(fields.window ? definition : { counter: limiter.counter(definition) }), key: 'ann', cost };
      const model = meet(fields, clock.now);
      const allowed = model.room() >= cost;
      const holds = verb === 'reserve' && fields.hold;
      const lapsesAt = holds ? clock.now + HOLD : 0;
      const giveBack = allowed && verb !== 'peek' && model.charge(cost, lapsesAt);
      const decision = await limiter[verb === 'reserve' && !holds ? 'consume' : verb](entry);
      expect(decision).toMatchObject({ allowed, limits: [{ remaining: Math.max(0, model.room()) }] });
      if (allowed && holds) open.push({ id: decision.reservationId, lapsesAt, giveBack });
      if (!fields.journal) continue;
      const today = { from: clock.now + decision.limits[0].resetAfterMs - DAY };
      expect((await linesOf(limiter, entry, today)).filter((line) => line.verb === 'carried')).toEqual([]);
    } else if (open.length > 0) {
      const { id, giveBack } = open.shift();
      expect((await limiter[verb](id)).status).toBe(verb === 'settle' ? 'settled' : 'cancelled');
      if (verb === 'cancel') giveBack();
    }
  }
}

describeStores('nothing that is stored is lost', (setUp) => {
  test.each(Object.entries(KINDS))(
    'of %s',
    async (_, kind) => {
      const property = fc.asyncProperty(programOf(kind), (steps) => run(withPassingTime(setUp), kind.model(), steps));
      await fc.assert(property, { ...seeded(25), endOnFailure: true });
    },
    600_000,
  );
});
