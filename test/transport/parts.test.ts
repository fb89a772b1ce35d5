import { unavailable } from '../../packages/redis/src/failures';
import { ServerClock } from '../../packages/redis/src/transport/clock';
import { Deadlines } from '../../packages/redis/src/transport/deadlines';
import { ManualTimers } from '../support/timers';

describe('deadlines', () => {
  function setUp(...dueAt) {
    const timers = new ManualTimers();
    const expired = [];
    const deadlines = new Deadlines(timers, (call) => {
      deadlines.delete(call);
      expired.push([call.deadline, timers.time]);
    });
    const calls = dueAt.map((deadline) => ({ deadline, earlier: undefined, later: undefined }));
    for (const call of calls) deadlines.add(call);
    return { timers, deadlines, calls, expired };
  }

  test('each call expires at its own time, in whatever order they came, on one timer', () => {
    const { timers, expired } = setUp(1300, 1100, 1200);
    expect(timers.pending.size).toBe(1);
    timers.advance(1000);
    expect(expired).toEqual([1100, 1200, 1300].map((at) => [at, at]));
  });

  test('an answered call does not expire, and with none left the process may end', () => {
    const { timers, deadlines, calls, expired } = setUp(1100, 1200);
    for (const call of calls) deadlines.delete(call);
    expect([...timers.pending]).toMatchObject([{ keepsAlive: false }]);
    timers.advance(1000);
    expect(expired).toEqual([]);
  });

  test('a reply that is read in the turn of the timer still counts', () => {
    const { timers, deadlines, calls, expired } = setUp(1100);
    timers.time = 5000;
    for (const { task } of timers.pending) task();
    deadlines.delete(calls[0]);
    timers.endTurn();
    expect(expired).toEqual([]);
  });
});

describe("the estimate of a server's clock", () => {
  test('errs early, and keeps what the quickest reply showed', () => {
    const clock = new ServerClock();
    clock.learn(50_050, 0, 100);
    expect(clock.at(100)).toBe(50_050);
    clock.learn(50_201, 200, 202);
    clock.learn(50_310, 300, 900);
    expect(clock.at(1000)).toBe(50_999);
  });

  test.each([90_000, -40_000])('follows a jump of %d ms at once', (jump) => {
    const clock = new ServerClock();
    clock.learn(50_000, 0, 0);
    clock.learn(50_100 + jump, 100, 100);
    expect(clock.at(100)).toBe(50_100 + jump);
  });
});

test('a Cluster client that is redirected to a dead shard is not told to be a Cluster client', () => {
  const cause = new Error('Too many Cluster redirections. Last error: ReplyError: MOVED 866 127.0.0.1:7001');
  expect(unavailable('Redis did not answer', cause).message).toContain('check that its shards are up');
});
