import { Flow } from '../../packages/redis/src/flow/flow';
import { ManualTimers } from '../support/timers';

/** Flow control in front of a model of a server that gets through `perMs` jobs in a millisecond, in the order sent. */
function simulate(perMs, timeoutMs = 1000) {
  const timers = new ManualTimers();
  const [sent, answered, shed, late] = [[], [], [], []];
  let busyUntil = 0;
  const flow = new Flow(
    { client: {}, runtime: timers, timeoutMs },
    {
      send(call, now) {
        busyUntil = Math.max(busyUntil, now) + call.load / perMs;
        sent.push(Object.assign(call, { leftAt: now, firstSentAt: now, doneAt: busyUntil }));
      },
      shed(call) {
        flow.delete(call);
        shed.push({ ...call, waitedMs: timers.time - call.madeAt });
      },
    },
  );
  flow.pace.timed(0.2);
  function drain() {
    for (let call = flow.next(timers.time); call; call = flow.next(timers.time)) flow.start(call, timers.time);
  }
  function submit(more = {}) {
    const now = timers.time;
    const usual = { load: 10, slot: 0, lane: 'ordinary', slackMs: 20, owners: () => [] };
    const call = { ...usual, madeAt: now, deadline: now + timeoutMs, ...more };
    if (flow.isNext(call)) flow.start(call, now);
    else flow.wait(call);
    drain();
    return call;
  }
  function run(ms, eachMs = () => undefined) {
    for (let step = 0; step < ms; step++) {
      eachMs();
      timers.advance(1);
      const now = timers.time;
      while (sent[0]?.doneAt <= now) {
        const call = sent.shift();
        flow.pace.adjust(call.load, call.leftAt, call.doneAt - call.leftAt, now, flow.backlog.hasLine);
        flow.pace.timed(now - call.leftAt);
        flow.answered(call, now);
        (now < call.deadline ? answered : late).push({ ...call, waitedMs: now - call.madeAt });
      }
      drain();
    }
  }
  return { flow, timers, submit, run, sent, answered, shed, late };
}

const repeat = (count, task) => Array.from({ length: count }, task);
const loadOf = (calls) => calls.reduce((sum, { load }) => sum + load, 0);
const flood = (owners) => ({ lane: 'flood', flood: owners });

test.each([
  [10, 1000],
  [100, 1000],
  [10, 100],
])(
  'at three times its %d jobs a ms, with a timeout of %d, a server stays busy and the rest fail at once',
  (perMs, timeoutMs) => {
    const { submit, run, answered, shed, late } = simulate(perMs, timeoutMs);
    const arrive = () => repeat((3 * perMs) / 10, () => submit());
    run(2000, arrive);
    for (const calls of [answered, shed, late]) calls.length = 0;
    run(2000, arrive);
    expect(loadOf(answered)).toBeGreaterThanOrEqual(0.99 * 2000 * perMs);
    expect(late).toEqual([]);
    expect(Math.max(...shed.map(({ waitedMs }) => waitedMs))).toBeLessThanOrEqual(1);
  },
);

test('of a burst, what fits in the timeout is answered, and most of the rest fails in its first third', () => {
  const { submit, run, answered, shed } = simulate(20);
  repeat(10_000, () => submit());
  run(1100);
  expect(loadOf(answered)).toBeGreaterThan(0.9 * 20_000);
  expect(loadOf(shed.filter(({ waitedMs }) => waitedMs < 333))).toBeGreaterThan(70_000);
});

test('a burst that fits loses nothing', () => {
  const { submit, run, answered } = simulate(100);
  repeat(8000, () => submit());
  run(1000);
  expect(loadOf(answered)).toBe(80_000);
});

test.each([
  [100, 100_000],
  [1000, 100_000],
  [3000, 300_000],
])('with a timeout of %d ms, no more than %d jobs wait beyond the turn', (timeoutMs, bound) => {
  const { flow, timers, submit } = simulate(1, timeoutMs);
  repeat(4000, () => submit({ load: 100 }));
  timers.endTurn();
  expect(flow.backlog.load).toBe(bound);
});

test('finishing work goes first and is never shed', () => {
  const { submit, run, answered, shed } = simulate(10);
  run(1000, () => repeat(3, () => submit()));
  repeat(100, () => submit({ finishing: true }));
  run(300, () => repeat(3, () => submit()));
  expect(answered.filter(({ finishing }) => finishing)).toHaveLength(100);
  expect(shed.filter(({ finishing }) => finishing)).toEqual([]);
});

test('a flood is shed before a smaller one, and delays other keys by no more than its window', () => {
  const { submit, run, answered, shed } = simulate(100);
  run(2000, () => {
    repeat(50, () => submit(flood('attacker')));
    submit(flood('busy'));
    submit({ load: 1 });
  });
  expect(new Set(shed.map((call) => call.flood))).toEqual(new Set(['attacker']));
  const others = answered.filter(({ lane }) => lane === 'ordinary');
  expect(others.length).toBeGreaterThan(1990);
  expect(Math.max(...others.map(({ waitedMs }) => waitedMs))).toBeLessThanOrEqual(3);
});

test('the calls of a stuck slot take no room, and leave in order when it answers', () => {
  const { flow, timers, submit, sent } = simulate(1);
  const first = submit({ slot: 7 });
  flow.markStuck(first);
  const parked = repeat(600, () => submit({ slot: 7, load: 1 }));
  const other = submit({ slot: 8 });
  expect(sent).toEqual([first, other]);
  flow.answered(first, timers.time);
  expect(flow.next(timers.time)).toBe(parked[0]);
});

test('when the call that tries a stuck slot ends, the newest of the others takes over', () => {
  const { flow, submit, sent } = simulate(1);
  const first = submit({ slot: 7 });
  flow.markStuck(first);
  const [older, newest] = repeat(2, () => submit({ slot: 7 }));
  for (const call of [first, older]) flow.delete(call);
  expect(sent).toEqual([first, newest]);
  flow.delete(newest);
  expect([flow.stuck.any, flow.stuck.load]).toEqual([false, 0]);
});
