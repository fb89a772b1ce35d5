/**
 * Each algorithm as its definition reads, sharing no code or method with the product. A model says how much `room` there
 * is at a time for a cost, and can `take` some of it.
 */

const total = (log, counts) => log.reduce((sum, { at, cost }) => sum + (counts(at) ? cost : 0), 0);

function logged(usedAt) {
  return (limit) => {
    const log = [];
    return { room: (now) => limit.limit - usedAt(log, now, limit), take: (at, cost) => log.push({ at, cost }) };
  };
}

const inWindowOf = (log, now, window) => total(log, (at) => at - (at % window) === now - (now % window));

/** The generic cell rate algorithm: one time, at which the bucket will be full, counted in 1 / limit of a millisecond. */
function tokenBucket({ limit, window, burst }) {
  let fullAt = 0n;
  const ticks = (now) => BigInt(now) * BigInt(limit);
  const ahead = (now) => (fullAt > ticks(now) ? fullAt - ticks(now) : 0n);
  return {
    room: (now) => Number((BigInt(burst * window) - ahead(now)) / BigInt(window)),
    take(now, cost) {
      fullAt = ticks(now) + ahead(now) + BigInt(cost * window);
    },
  };
}

/** Two counts. A caller of a small limit that the estimate would hold back is let off its cost once it has waited its share. */
function sliding({ limit, window }) {
  const log = [];
  const share = (cost) => Math.ceil(window / Math.floor(limit / cost));
  const estimate = (now) =>
    limit -
    inWindowOf(log, now, window) -
    Math.ceil((inWindowOf(log, now - window, window) * (window - (now % window))) / window);
  return {
    room(now, cost) {
      const last = log.at(-1);
      const hasWaited = last?.wasFull && now >= last.at + share(cost);
      const isLetOff = hasWaited && estimate(now) >= 0 && inWindowOf(log, now, window) + cost <= limit;
      return Math.max(estimate(now), isLetOff ? cost : -Infinity);
    },
    take(at, cost) {
      log.push({ at, cost });
      log.at(-1).wasFull = estimate(at + share(cost)) < cost;
    },
  };
}

export const MODELS = {
  fixed: logged((log, now, { window }) => inWindowOf(log, now, window)),
  sliding,
  'first-hit': logged((log, now, { window }) => {
    const start = log.reduce((from, { at }) => (at >= from + window ? at : from), -Infinity);
    return now < start + window ? total(log, (at) => at >= start) : 0;
  }),
  'sliding-log': logged((log, now, { window }) => total(log, (at) => now < at + window)),
  'token-bucket': tokenBucket,
  concurrency: logged((log, now, { hold }) => total(log, (at) => now < at + hold)),
};
