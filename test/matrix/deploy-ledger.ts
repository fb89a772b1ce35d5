/**
 * Random programs whose steps are served by two versions in turn, and a ledger of what they must add up to. No window
 * ends and no token comes back during a program, so every algorithm has the same right count: a sum.
 */
import fc from 'fast-check';

const CAPACITY = 12;
const HOLD_MS = 60_000;
const BOOKS = { retain: '1d', journal: true, settleWithin: '1h' };

const held = { limit: CAPACITY, hold: HOLD_MS };
const LIMITS = {
  unheld: { limit: CAPACITY, window: 'day' },
  fixed: { ...held, window: '1d' },
  billed: { ...held, window: 'month', timeZone: 'Europe/Paris', anchor: '2026-01-10' },
  first: { ...held, window: '1d', align: 'first-hit' },
  sliding: { ...held, window: '1d', algorithm: 'sliding' },
  log: { ...held, window: '1d', algorithm: 'sliding-log' },
  bucket: { ...held, window: '30d', algorithm: 'token-bucket' },
  books: { ...held, window: 'day', ...BOOKS, notifyAt: ['50%'] },
};
const COUNTERS = { stock: { hold: HOLD_MS }, wallet: { hold: HOLD_MS, ...BOOKS } };
/** On a Cluster, these are on different shards. */
const KEYS = ['a', 'b'];

export const VERSIONS = ['release', 'present'];

const key = fc.constantFrom(...KEYS);
const cost = fc.integer({ min: 1, max: 4 });
const costs = fc.array(fc.integer({ min: 0, max: 5 }), { minLength: 3, maxLength: 3 });
const earlier = fc.integer({ min: 1, max: 3 });

function steps(names, counter) {
  const line = fc.record({ name: fc.constantFrom(...names, counter), key, cost });
  const lines = fc.uniqueArray(line, { minLength: 1, maxLength: 3, selector: ({ name, key }) => name + key });
  const step = (verb, weight, fields) => ({
    weight,
    arbitrary: fc.record({ verb: fc.constant(verb), version: fc.constantFrom(...VERSIONS), ...fields }),
  });
  return fc.oneof(
    step('consume', 3, { lines, isKeyed: fc.boolean() }),
    step('reserve', 6, { lines, isKeyed: fc.boolean() }),
    step('add', 2, { name: fc.constant(counter), key, amount: cost, isKeyed: fc.boolean() }),
    step('transfer', 1, { name: fc.constant(counter), key, amount: cost, isKeyed: fc.boolean() }),
    step('retry', 4, { earlier }),
    step('refund', 1, { earlier }),
    step('amend', 3, { earlier, costs }),
    step('settle', 3, { earlier, costs }),
    step('cancel', 3, { earlier }),
    step('settleLate', 1, { earlier: fc.constant(1), costs }),
    step('advance', 2, {}),
  );
}

export const deploys = fc
  .tuple(fc.subarray(Object.keys(LIMITS), { minLength: 1, maxLength: 2 }), fc.constantFrom(...Object.keys(COUNTERS)))
  .chain(([names, counter]) =>
    fc.record({
      names: fc.constant([...names, counter]),
      steps: fc.array(steps(names, counter), { minLength: 20, maxLength: 40 }),
    }),
  );

/** One version's limiter, which takes lines by name. */
function processOf(limiter) {
  const counters = Object.fromEntries(
    Object.entries(COUNTERS).map(([name, options]) => [name, limiter.counter({ name, ...options })]),
  );
  const entryOf = ({ name, ...line }) =>
    name in COUNTERS ? { counter: counters[name], ...line } : { name, ...LIMITS[name], ...line };
  async function read({ name, key }) {
    if (name in COUNTERS) {
      const [{ value, held }] = await counters[name].read([key]);
      return { name, key, used: CAPACITY - value, held };
    }
    const [{ used, held = 0 }] = (await limiter.peek(entryOf({ name, key }))).limits;
    return { name, key, used, held };
  }
  return { limiter, counters, entryOf, read };
}

/**
 * Runs a program, and throws at the first answer or count that the ledger does not expect. `crossings` gains a line
 * for each reservation or idempotency key that one version made and the other honoured.
 */
export async function runDeploy({ names, steps }, limiters, clock, crossings) {
  const processes = { release: processOf(limiters.release), present: processOf(limiters.present) };
  const accounts = names.flatMap((name) => KEYS.map((key) => ({ name, key, spent: 0 })));
  const [purchases, reservations, keyedCalls] = [[], [], []];

  const accountOf = ({ name, key }) => accounts.find((each) => each.name === name && each.key === key);
  const isOpen = ({ ending, lapsesAt }) => !ending && clock() < lapsesAt;
  const heldOn = (account) =>
    reservations
      .filter(isOpen)
      .flatMap(({ lines }) => lines)
      .reduce((sum, line) => sum + (accountOf(line) === account ? line.cost : 0), 0);
  const roomFor = (line) => CAPACITY - accountOf(line).spent - heldOn(accountOf(line));
  const cross = (made, version, what) => made.version !== version && crossings.add(`${what} by ${version}`);

  /** Makes a call, and keeps it for a `retry` if it has an idempotency key and took effect. */
  async function call({ verb, version, isKeyed }, send, isDone) {
    const options = isKeyed ? { idempotencyKey: `call-${keyedCalls.length}` } : {};
    const result = await send(processes[version], options);
    expect(result.allowed ?? result.ok).toBe(isDone);
    expect(result.replayed).toBeFalsy();
    const made = { verb, version, result, send: (process) => send(process, options) };
    if (isKeyed && isDone) keyedCalls.push(made);
    return made;
  }

  async function decide(step) {
    const { verb, lines } = step;
    const heldLines = verb === 'reserve' ? lines.filter(({ name }) => name !== 'unheld') : [];
    if (verb === 'reserve' && heldLines.length === 0) return;
    const fits = lines.every((line) => line.cost <= roomFor(line));
    const made = await call(step, ({ limiter, entryOf }, options) => limiter[verb](lines.map(entryOf), options), fits);
    if (!fits) return expect(made.result.reason).toBe('exhausted');
    for (const line of lines) if (!heldLines.includes(line)) accountOf(line).spent += line.cost;
    if (verb === 'consume') return purchases.push(Object.assign(made, { lines }));
    const [id, madeAt] = [made.result.reservationId, clock()];
    reservations.push(Object.assign(made, { id, lines: heldLines, madeAt, lapsesAt: madeAt + HOLD_MS }));
  }

  const onReservation = (act) => (step) => {
    const reservation = reservations.at(-step.earlier);
    const costs = reservation && step.costs?.slice(0, reservation.lines.length);
    return reservation && act(reservation, processes[step.version].limiter, step.version, costs);
  };

  const verbs = {
    consume: decide,
    reserve: decide,
    advance: () => clock.advance(25_000),

    async add(step) {
      await call(step, ({ counters }, options) => counters[step.name].add(step.key, step.amount, options), true);
      accountOf(step).spent -= step.amount;
    },

    async transfer(step) {
      const { name, key, amount } = step;
      const [to, fits] = [KEYS.find((each) => each !== key), amount <= roomFor(step)];
      await call(step, ({ counters }, options) => counters[name].transfer(key, to, amount, options), fits);
      if (!fits) return;
      accountOf(step).spent += amount;
      accountOf({ name, key: to }).spent -= amount;
    },

    async retry({ earlier, version }) {
      const made = keyedCalls.at(-earlier);
      // What was given back is no longer remembered, so its retry would be a new call.
      if (!made || made.isRefunded || (made.id && !isOpen(made) && made.ending !== 'settled')) return;
      const result = await made.send(processes[version]);
      expect(result.replayed).toBe(true);
      if (made.id) made.id = result.reservationId;
      cross(made, version, `${made.verb} replayed`);
    },

    async refund({ earlier }) {
      const purchase = purchases.at(-earlier);
      if (!purchase || purchase.isRefunded) return;
      await purchase.result.refund();
      purchase.isRefunded = true;
      for (const line of purchase.lines) accountOf(line).spent -= line.cost;
    },

    amend: onReservation(async (reservation, limiter, version, costs) => {
      const mayGrow = (line) => line.name !== 'log' || clock() === reservation.madeAt;
      const fits = reservation.lines.every(
        (line, index) => costs[index] <= line.cost || (mayGrow(line) && costs[index] - line.cost <= roomFor(line)),
      );
      const { status } = await limiter.amend(reservation.id, { costs, hold: HOLD_MS });
      expect(status).toBe(isOpen(reservation) ? (fits ? 'amended' : 'refused') : 'closed');
      if (status !== 'amended') return;
      reservation.lines = reservation.lines.map((line, index) => ({ ...line, cost: costs[index] }));
      reservation.lapsesAt = clock() + HOLD_MS;
      cross(reservation, version, 'amended');
    }),

    settle: onReservation(async (reservation, limiter, version, costs) => {
      const { status } = await limiter.settle(reservation.id, costs);
      // After a lapse it may still be settled, once. The count must then follow the answer.
      if (isOpen(reservation) || reservation.ending) expect(status).toBe(reservation.ending ? 'closed' : 'settled');
      if (status !== 'settled') return;
      reservation.ending = isOpen(reservation) ? 'settled' : 'settled late';
      for (const [index, line] of reservation.lines.entries())
        accountOf(line).spent += line.name in COUNTERS ? Math.min(costs[index], roomFor(line)) : costs[index];
      cross(reservation, version, reservation.ending);
    }),

    settleLate(step) {
      clock.advance(HOLD_MS);
      return verbs.settle(step);
    },

    cancel: onReservation(async (reservation, limiter, version) => {
      const { status } = await limiter.cancel(reservation.id);
      expect(status).toBe(isOpen(reservation) ? 'cancelled' : 'closed');
      if (status !== 'cancelled') return;
      reservation.ending = 'cancelled';
      cross(reservation, version, 'cancelled');
    }),
  };

  for (const { name, key } of accounts) await processes.release.counters[name]?.set(key, CAPACITY);
  for (const [index, step] of steps.entries()) {
    await verbs[step.verb](step);
    const counts = accounts.map((account) => {
      const { name, key, spent } = account;
      return { name, key, used: spent + heldOn(account), held: heldOn(account) };
    });
    for (const reader of VERSIONS) {
      const read = await Promise.all(accounts.map(processes[reader].read));
      expect({ index, step, reader, counts: read }).toEqual({ index, step, reader, counts });
    }
  }
}
