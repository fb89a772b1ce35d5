/**
 * The results of the release that have been corrected since. Each is recognised from the steps and the release's own
 * answers, so the present code cannot excuse itself.
 */
import { COUNTERS } from '../properties/steps';

const msOf = (text) => Number.parseInt(text, 10) * { ms: 1, s: 1000, m: 60_000 }[text.replace(/\d+/, '')];
const optionsOf = (entry) => COUNTERS[entry.counter] ?? entry;
const idOf = (entry) =>
  [entry.counter, entry.name, entry.name === 'fixed' ? entry.window : '', entry.key].map(String).join();
const isSlot = ({ algorithm }) => algorithm === 'concurrency';

/** Follows the reservations of one program, as the release sees them. */
export function trackCorrections(clock) {
  /** For each allowed decision: its reservation if it has one, and whether it is a replay, which has only the id. */
  const decisions = [];
  const byIdempotencyKey = new Map();
  const reservationOf = ({ verb, earlier }) => {
    if (verb === 'settle' || verb === 'cancel')
      return decisions.filter((each) => each.reservation).at(-earlier)?.reservation;
    const decision = decisions.at(-earlier);
    return decision?.replayed ? undefined : decision?.reservation;
  };

  function reservationFor({ verb, limits }, { limits: statuses }) {
    const reservable = verb === 'reserve' ? limits.filter((each) => optionsOf(each).hold && !isSlot(each)) : [];
    const enforced = reservable.filter(({ shadow }) => !shadow);
    const holdMs = Math.min(...(enforced.length > 0 ? enforced : reservable).map((each) => msOf(optionsOf(each).hold)));
    const entries = limits.flatMap((each, index) => {
      if (!(reservable.includes(each) || isSlot(each)) || !statuses[index].allowed) return [];
      const { window, algorithm } = optionsOf(each);
      const lapsesAt = clock() + (isSlot(each) ? msOf(each.hold) : holdMs);
      const endsAt = window && !algorithm ? clock() + statuses[index].resetAfterMs : Infinity;
      return { id: idOf(each), held: each.cost, lapsesAt, endsAt, wasReset: false };
    });
    return { entries, isClosed: false };
  }

  const isHeld = ({ wasReset, lapsesAt }) => !wasReset && clock() < lapsesAt;
  const openEntries = () =>
    decisions.flatMap(({ reservation, replayed }) =>
      reservation && !replayed && !reservation.isClosed ? reservation.entries : [],
    );

  return {
    /** Call it after each step, with the release's result. */
    note(step, released, version) {
      const { verb, options } = step;
      if (released?.allowed) {
        const reservation = released.replayed
          ? byIdempotencyKey.get(JSON.stringify([options, step.limits.map(idOf).sort()]))
          : { ...reservationFor(step, released), version };
        if (verb !== 'peek' && !released.replayed)
          byIdempotencyKey.set(JSON.stringify([options, step.limits.map(idOf).sort()]), reservation);
        decisions.push({
          reservation: released.reservationId === 'string' && reservation,
          replayed: released.replayed,
        });
      }
      const closed = (verb === 'refund' || /^(settled|cancelled)$/.test(released?.status)) && reservationOf(step);
      if (closed) closed.isClosed = true;
      // An estimate that stands has nothing to give back.
      if (verb === 'keep') for (const entry of reservationOf(step)?.entries ?? []) entry.held = 0;
      if (verb !== 'reset' && verb !== 'clear') return;
      for (const entry of openEntries()) entry.wasReset ||= entry.id === idOf(step.limit ?? step);
    },

    /** `reserve` refuses a sharded counter beside a held one. */
    mixesShardsWithHolds({ verb, limits }) {
      const counters = verb === 'reserve' ? limits.flatMap(({ counter }) => COUNTERS[counter] ?? []) : [];
      return counters.some(({ shards }) => shards) && counters.some(({ hold }) => hold);
    },

    /** An addition counts open holds against `upper`. Gives the result if that changes it. */
    additionPastHolds(step, released) {
      if (step.verb !== 'add' || !released.ok || released.replayed || released.applied <= 0) return undefined;
      const held = openEntries()
        .filter((entry) => entry.id === idOf(step) && isHeld(entry) && clock() < entry.endsAt)
        .reduce((total, entry) => total + entry.held, 0);
      const { upper = COUNTERS[step.counter].upper ?? Number.MAX_SAFE_INTEGER, policy } = step.options;
      const before = released.value - released.applied;
      const room = Math.max(0, upper - before - held);
      if (released.applied <= room) return undefined;
      return policy === 'clamp'
        ? { ok: true, value: before + room, applied: room }
        : { ok: false, value: before, applied: 0, reason: 'exhausted' };
    },

    /**
     * A reservation is still open when one of its keys was reset or has expired. `keep` and `refund` belong to a
     * decision, so the version that made it serves them.
     */
    isPartlyGone(step, version) {
      const reservation = /^(settle|cancel|keep|refund)$/.test(step.verb) && reservationOf(step);
      if (!reservation || reservation.isClosed) return false;
      if ((/^(keep|refund)$/.test(step.verb) ? reservation.version : version) !== 'present') return false;
      const { entries } = reservation;
      return entries.some(isHeld) && entries.some((entry) => !isHeld(entry) || clock() >= entry.endsAt);
    },
  };
}
