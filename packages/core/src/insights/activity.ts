import { SHADOW_MARK } from '../format/shared-keys.js';
import { MINUTE } from '../input/duration.js';
import { escapeText } from '../input/key.js';
import { keyOf } from '../jobs/operation.js';
import type { InsightStore, Ranking, Traffic } from '../jobs/shared-stores.js';
import { refuses, type Tally } from '../jobs/tally.js';
import { HeavyHitters } from './heavy-hitters.js';

/** One name's decisions since they were last published. */
interface Counts extends Record<Ranking, HeavyHitters> {
  minutes: Traffic[];
}

const MAX_NAMES: number = 100;
const MAX_MINUTES: number = 62;
/** What one round ranks at most. The rest waits for the next. */
const NAMES_PER_ROUND: number = 10;
const KEYS_PER_NAME: number = 100;
const RANKINGS: readonly Ranking[] = ['used', 'refused'];

export const OUTCOMES = ['allowed', 'refused', 'shadow'] as const;

/** A minute's traffic as it is stored. */
export function countsOf(minute: Traffic): [member: string, count: number][] {
  const seen = OUTCOMES.filter((outcome) => minute[outcome] > 0);
  return seen.map((outcome) => [`${outcome} ${escapeText(minute.name)}`, minute[outcome]]);
}

function minuteIn(counts: Counts, name: string, now: number): Traffic {
  const at = now - (now % MINUTE);
  const known = counts.minutes.findLast((each) => each.at === at);
  if (known) return known;
  const minute = { name, at, allowed: 0, refused: 0, shadow: 0 };
  if (counts.minutes.push(minute) > MAX_MINUTES) counts.minutes.shift();
  return minute;
}

/** How many calls each limit allowed and refused, and whose they were. */
export class Activity {
  readonly #byName: Map<string, Counts> = new Map();

  get isEmpty(): boolean {
    return this.#byName.size === 0;
  }

  /** A limit that had room in a decision which another refused counts neither way. */
  note(tallies: readonly Tally[]): void {
    const isRefused = tallies.some(refuses);
    for (const { verdict, operation, now } of tallies) {
      const { name, shadow } = operation.policy;
      const counts = isRefused && verdict === 'fits' ? undefined : this.#countsOf(name);
      if (!counts) continue;
      const minute = minuteIn(counts, name, now);
      if (verdict === 'fits') {
        minute.allowed++;
        if (operation.cost !== 0) counts.used.add(keyOf(operation), Math.abs(operation.cost));
      } else {
        minute[shadow ? 'shadow' : 'refused']++;
        counts.refused.add(shadow ? SHADOW_MARK + keyOf(operation) : keyOf(operation), 1);
      }
    }
  }

  publish(store: InsightStore): Promise<void>[] {
    const all = [...this.#byName];
    const traffic = all.flatMap(([, { minutes }]) => minutes.splice(0));
    const sent = traffic.length > 0 ? [store.countTraffic(traffic)] : [];
    for (const [name, counts] of all.slice(0, NAMES_PER_ROUND)) {
      for (const ranking of RANKINGS) {
        if (counts[ranking].size > 0) sent.push(store.rank(ranking, name, counts[ranking].take(KEYS_PER_NAME)));
      }
      // To the back, so that every name gets its turn.
      this.#byName.delete(name);
      if (counts.used.size + counts.refused.size > 0) this.#byName.set(name, counts);
    }
    return sent;
  }

  #countsOf(name: string): Counts | undefined {
    const known = this.#byName.get(name);
    if (known || this.#byName.size >= MAX_NAMES) return known;
    const counts = { minutes: [], used: new HeavyHitters(), refused: new HeavyHitters() };
    this.#byName.set(name, counts);
    return counts;
  }
}
