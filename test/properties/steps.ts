/** Random programs against a limiter. Names and keys are few, so that the steps run into each other. */
import { engineOf } from '@tallygate/core';
import fc from 'fast-check';
import { linesOf, START, times } from '../support/stores';

const small = fc.integer({ min: 0, max: 6 });
const huge = fc.constantFrom(1e14, 2 ** 52 + 1, Number.MAX_SAFE_INTEGER - 2);
const amount = fc.oneof({ arbitrary: small, weight: 12 }, huge);
const key = fc.constantFrom('a', 'a', 'a', 'b');
const sometimes = (arbitrary, freq = 2) => fc.option(arbitrary, { nil: undefined, freq });
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, arbitrary);

const SHAPES = [
  { name: 'fixed', window: '1s' },
  { name: 'fixed', window: '1m' },
  { name: 'daily', window: 'day', timeZone: 'Asia/Kolkata' },
  { name: 'billed', window: 'month', timeZone: 'Europe/Paris', anchor: '2026-01-25T17:05:02Z', partition: 'eu' },
  { name: 'sliding', window: '1s', algorithm: 'sliding' },
  { name: 'bucket', window: '700ms', algorithm: 'token-bucket' },
  { name: 'burst', window: '1s', algorithm: 'token-bucket', burst: 9 },
  { name: 'slots', algorithm: 'concurrency', hold: '900ms' },
  { name: 'first', window: '1s', align: 'first-hit' },
  { name: 'books', window: '1s', retain: '3s', journal: true, notifyAt: ['50%', 7] },
  { name: 'lines', window: '1s', retain: '3s', journal: true },
  { name: 'marked', window: '1s', align: 'first-hit', notifyAt: ['100%', 3] },
  { name: 'log', window: '1s', algorithm: 'sliding-log' },
];

export const COUNTERS = [
  { name: 'stock', lower: 0, upper: 12, hold: '600ms' },
  { name: 'credit', lower: -8, upper: 8, policy: 'clamp' },
  { name: 'seats', lower: 0, mustExist: true, hold: '2s' },
  { name: 'rations', lower: -7, upper: 5, window: '1s', hold: '300ms' },
  { name: 'sharded', upper: 14, shards: 3 },
  { name: 'ledger', upper: 12, hold: '400ms', settleWithin: '700ms', retain: '2s', journal: true },
];

const allowance = fc.oneof({ arbitrary: fc.constantFrom(0, 5, 8, 8, 8, 8), weight: 12 }, huge, fc.constant(Infinity));

/** Keeps to what may be combined, so that few steps end as bad input. */
function possible({ afterBlock, settleWithin, ...limit }) {
  if (limit.name === 'marked') limit.hold = undefined;
  if (settleWithin && limit.hold && limit.algorithm !== 'concurrency') limit.settleWithin = settleWithin;
  if (limit.algorithm === 'sliding-log') limit.limit = Math.min(limit.limit, 10_000);
  return afterBlock && limit.blockFor && !limit.hold && !limit.retain ? { ...limit, afterBlock } : limit;
}

function limits(shapes, counters, extras) {
  const limit = fc
    .tuple(fc.constantFrom(...shapes), fc.record({ key, limit: allowance, cost: amount, ...extras }))
    .map(([shape, fields]) => possible({ ...fields, ...shape }));
  const counter = fc.record({ counter: fc.constantFrom(...counters), key, cost: amount });
  const selector = (each) => [each.counter, each.name, each.window, each.key].join();
  return { limit, many: fc.uniqueArray(fc.oneof(limit, limit, counter), { minLength: 1, maxLength: 3, selector }) };
}

const step = (verb, fields, weight = 1) => ({ arbitrary: fc.record({ verb: fc.constant(verb), ...fields }), weight });

/** Each program keeps to a few limits and counters. */
function programs(allShapes, counterIndexes, stepsFor) {
  const cast = fc.tuple(
    fc.subarray(allShapes, { minLength: 1, maxLength: 2 }),
    fc.subarray(counterIndexes, { minLength: 1, maxLength: 2 }),
  );
  return cast.chain(([shapes, counters]) =>
    fc.array(fc.oneof(...stepsFor(shapes, counters)), { minLength: 20, maxLength: 60 }),
  );
}

function counterSteps(counters, idempotencyKey) {
  const counter = fc.constantFrom(...counters);
  const delta = fc.tuple(amount, fc.boolean()).map(([size, negative]) => (negative ? -size : size));
  const options = fc.record({ policy: rarely(fc.constant('clamp')), upper: rarely(small), idempotencyKey });
  return [
    step('add', { counter, key, delta, options }, 3),
    step('get', { counter, key }),
    step('clear', { counter, key }),
    step('set', {
      counter,
      key,
      value: fc.integer({ min: 0, max: 5 }),
      options: fc.record({ ifAbsent: fc.boolean() }),
    }),
  ];
}

/** Programs of every verb, in which time passes and earlier decisions are followed up. */
function everyVerb(shapes, counters) {
  const { limit, many } = limits(shapes, counters, {
    hold: sometimes(fc.constantFrom('250ms', '1500ms')),
    blockFor: rarely(fc.constant(['100ms', '800ms'])),
    shadow: rarely(fc.boolean()),
    afterBlock: sometimes(fc.constant('reset')),
    settleWithin: sometimes(fc.constant('1s')),
  });
  const idempotencyKey = rarely(fc.constantFrom('x', 'y'));
  const earlier = fc.integer({ min: 1, max: 4 });
  const counter = fc.constantFrom(...counters);
  const costs = fc.oneof(small, fc.array(small, { minLength: 1, maxLength: 2 }));
  const options = fc.record({ idempotencyKey });
  return [
    step('consume', { limits: many, options }, 8),
    step('reserve', { limits: many, options }, 8),
    step('peek', { limits: many }, 3),
    step('refund', { earlier }, 2),
    step('settle', { earlier, actual: sometimes(amount, 4) }, 2),
    step('cancel', { earlier }),
    step('keep', { earlier }),
    step('grant', { limit, amount }),
    step('reset', { limit }),
    step('advance', { ms: fc.constantFrom(1, 49, 100, 250, 250, 600, 1000) }, 5),
    ...counterSteps(counters, idempotencyKey),
    step('renew', { earlier }),
    step('amend', { earlier, hold: sometimes(fc.constantFrom('100ms', '2s')), costs: sometimes(costs) }, 3),
    step('amend', { earlier, costs: fc.constantFrom(8, 13) }, 2),
    step('settle', { earlier, actual: costs }, 2),
    step('grant', { limit, amount: small, options }),
    step('release', { limit, amount: small, options }),
    step('transfer', { counter, from: key, to: key, amount: small, options }, 2),
    step('read', { counter }),
    step('set', { counter, key, value: fc.integer({ min: 0, max: 5 }), options: fc.constant({ includesHeld: true }) }),
    step('usage', { limit }),
    step('journal', { entry: fc.oneof(limit, fc.record({ counter, key })) }, 2),
  ];
}

export const anyProgram = programs(SHAPES, [0, 1, 2, 3, 4, 5], everyVerb);

/** Programs whose steps can all start at once, with repeats that the batch will fold. Shards take several calls. */
export const concurrentProgram = programs(SHAPES, [0, 1, 2, 3], (shapes, counters) => {
  const { limit, many } = limits(shapes, counters, {
    blockFor: rarely(fc.constant('1s')),
    afterBlock: sometimes(fc.constant('reset')),
  });
  return [
    step('consume', { limits: many }, 10),
    step('peek', { limits: many }, 2),
    step('grant', { limit, amount }),
    step('reset', { limit }),
    ...counterSteps(counters, fc.constant(undefined)),
  ];
}).chain((steps) =>
  fc
    .array(fc.constantFrom(1, 1, 2, 5), { minLength: steps.length, maxLength: steps.length })
    .map((repeats) => steps.flatMap((each, index) => Array(repeats[index]).fill(each))),
);

const OFTEN = { limit: 14, cost: 2, blockFor: undefined };
const PLAIN_SHAPES = [
  ...SHAPES.filter(
    ({ retain, notifyAt, hold, algorithm }) => !(retain || notifyAt || hold) && algorithm !== 'sliding-log',
  ),
  // From room for 50 calls, a sliding window has another rule.
  { name: 'sliding', window: '1s', algorithm: 'sliding', limit: 50, cost: 1 },
  { name: 'wide', window: '1s', algorithm: 'sliding', limit: 110, cost: 2 },
  // These are soon full, so that charges note their time, windows end and keys are locked out.
  { name: 'few', window: '1s', algorithm: 'sliding', limit: 2, cost: 1 },
  { name: 'first', window: '1s', align: 'first-hit', key: 'a', cost: 1 },
  { name: 'login', window: '1s', limit: 2, cost: 1, blockFor: '3s' },
  // Their keys outlast them.
  { name: 'lines', window: '1s', retain: '3s', journal: true, ...OFTEN },
  { name: 'kept', window: '1s', retain: '3s', hold: '1s', ...OFTEN },
  { name: 'days', window: 'day', retain: '3d', journal: true, ...OFTEN, limit: 60 },
  { name: 'packs', window: '1s', credits: true, ...OFTEN },
  { name: 'rolls', window: '2s', anchor: '2020-01-01', rollover: 3, overage: 2, ...OFTEN },
  { name: 'bills', window: 'day', credits: true, retain: '3d', journal: true, ...OFTEN, limit: 60 },
  // It shares a count with the fixed window.
  { name: 'fixed', window: '1s', algorithm: 'sliding' },
];

/** Programs that are mostly plain charges, each step made by several callers at once. */
export const plainProgram = programs(PLAIN_SHAPES, [0, 1, 2, 3, 5], (shapes, counters) => {
  const blockFor = rarely(fc.constant('1s'));
  const { limit: one } = limits(shapes, counters, { blockFor });
  const { many } = limits([...shapes, ...shapes, ...shapes, ...SHAPES.slice(-4)], counters, { blockFor });
  const copies = fc.constantFrom(1, 1, 2, 5, 23);
  const options = fc.record({ label: rarely(fc.constant('cart')) });
  const delta = fc.integer({ min: -4, max: 4 });
  return [
    step('consume', { limits: many, options, copies }, 12),
    step('consumeOne', { limit: one, copies }, 12),
    step('crowd', { limits: fc.array(one, { minLength: 1, maxLength: 3 }), keys: fc.constantFrom(2, 17) }, 4),
    step('add', { counter: fc.constantFrom(...counters), key, delta, copies }, 3),
    step('refund', { earlier: fc.integer({ min: 1, max: 4 }) }, 3),
    ...counterSteps(counters, fc.constant(undefined)),
    step('grant', { limit: one, amount }),
    step('pack', { limit: one, amount: small, expiresAt: sometimes(fc.constantFrom(START + 2000, START + 5000)) }),
    step('advance', { ms: fc.constantFrom(1, 130, 600, 700, 1000, 1000) }, 8),
  ];
});

/** Only middleware makes an estimate stand, through the charge behind a decision. */
export function watchCharges(limiter) {
  const [engine, charges] = [engineOf(limiter), new WeakMap()];
  const decide = engine.decideAs.bind(engine);
  engine.decideAs = (operations, request, pick) =>
    decide(operations, request, (charge) => charges.set(charge.decision, charge) && pick(charge));
  return charges;
}

/** Returns a function that runs one step, and gives its result in a form that two stores should agree on. */
export function interpreter(limiter, clock) {
  const counters = COUNTERS.map((options) => limiter.counter(options));
  const marks = [];
  limiter.on('threshold', (event) => marks.push(event));
  // Programs settle entries with different estimates by one number on purpose.
  limiter.on('warning', () => undefined);
  const decisions = [];
  const charges = watchCharges(limiter);
  const bind = (list) => list.map((each) => ('counter' in each ? { ...each, counter: counters[each.counter] } : each));
  const decide = async (pending) => {
    const decision = await pending;
    if (decision.allowed) decisions.push(decision);
    return { ...decision, reservationId: typeof decision.reservationId };
  };
  const idOf = (earlier) => decisions.filter(({ reservationId }) => reservationId).at(-earlier)?.reservationId;
  const verbs = {
    consume: ({ limits, options }) => decide(limiter.consume(bind(limits), options)),
    consumeOne: ({ limit }) => decide(limiter.consume(limit)),
    // Enough keys for a reply to be shared out in two halves, with three callers on each.
    crowd: ({ limits, keys }) =>
      times(3 * keys, async (index) => ({
        ...(await limiter.consume({ ...limits[index % limits.length], key: `k${index % keys}` })),
      })),
    reserve: ({ limits, options }) => decide(limiter.reserve(bind(limits), options)),
    peek: ({ limits }) => decide(limiter.peek(bind(limits))),
    refund: ({ earlier }) => decisions.at(-earlier)?.refund(),
    settle: ({ earlier, actual }) => limiter.settle(idOf(earlier), actual),
    cancel: ({ earlier }) => limiter.cancel(idOf(earlier)),
    keep: ({ earlier }) => charges.get(decisions.at(-earlier))?.keep(),
    renew: ({ earlier }) => charges.get(decisions.at(-earlier))?.renew(),
    amend: ({ earlier, hold, costs }) => limiter.amend(idOf(earlier), { hold, costs }),
    grant: ({ limit, amount, options }) => limiter.grant(limit, amount, options),
    pack: ({ limit, amount, expiresAt }) =>
      limit.credits &&
      !(expiresAt <= clock()) &&
      limiter.credits(limit).add({ id: `${amount}-${expiresAt}`, amount: amount + 1, expiresAt }),
    release: ({ limit, amount, options }) => limiter.release(limit, amount, options),
    transfer: ({ counter, from, to, amount, options }) => counters[counter].transfer(from, to, amount, options),
    read: ({ counter }) => counters[counter].read(['a', 'b']),
    // Marks are told as they fire, so this is where two stores must have told of the same ones.
    usage: async ({ limit }) => ({
      marks: marks.map((each) => JSON.stringify(each)).sort(),
      windows: await limiter.usage(limit),
    }),
    journal: ({ entry }) => linesOf(limiter, bind([entry])[0]),
    reset: ({ limit }) => limiter.reset(limit),
    advance: ({ ms }) => clock.advance(ms),
    add: ({ counter, key, delta, options }) => counters[counter].add(key, delta, options),
    get: ({ counter, key }) => counters[counter].get(key),
    clear: ({ counter, key }) => counters[counter].reset(key),
    set: ({ counter, key, value, options }) => counters[counter].set(key, value, options),
  };
  return async (each) => {
    try {
      return await verbs[each.verb](each);
    } catch (error) {
      const ownCode = { settle: 'INVALID_AMOUNT', amend: 'INVALID_AMOUNT', transfer: 'INVALID_KEY' }[each.verb];
      const isExpected = /^(INVALID_(OPTION|RESERVATION)|IDEMPOTENCY_MISMATCH)$/.test(error.code);
      if (!isExpected && !(ownCode && error.code === ownCode)) throw error;
      return error.code;
    }
  };
}
