import { Cache } from './cache.js';
import { DAY, SECOND } from './duration.js';
import { invalid } from './errors.js';
import { isAbsent } from './input.js';

/** An IANA time zone. A wall time is what its clocks show, written as if it were epoch milliseconds in UTC. */
export interface Zone {
  readonly name: string;
  toWall(instant: number): number;
  toInstant(wall: number): number;
}

const UTC: Zone = { name: 'UTC', toWall: (instant) => instant, toInstant: (wall) => wall };
const zones: Cache<Zone> = new Cache(1000);

function createZone(format: Intl.DateTimeFormat): Zone {
  function offsetAt(instant: number): number {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(format.format(instant)) ?? [];
    return (sign === '-' ? -SECOND : SECOND) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  }
  return {
    name: format.resolvedOptions().timeZone,
    toWall: (instant) => instant + offsetAt(instant),
    // A wall time that occurs twice means its first occurrence; one that is skipped moves on by the gap.
    toInstant(wall) {
      const before = offsetAt(wall - DAY);
      const later = offsetAt(wall + DAY);
      const changed = before !== later && offsetAt(wall - before) !== before && offsetAt(wall - later) === later;
      return wall - (changed ? later : before);
    },
  };
}

export function parseZone(value: unknown): Zone {
  if (isAbsent(value)) return UTC;
  const timeZone = typeof value === 'string' ? value.trim() : '';
  try {
    return (
      zones.get(timeZone) ??
      zones.keep(timeZone, createZone(new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })))
    );
  } catch {
    throw invalid('timeZone', value, 'is not known: give an IANA name such as "Europe/Paris"');
  }
}
