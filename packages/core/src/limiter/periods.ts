/** Finds the periods of a key that are still kept. */
import { TallygateError } from '../base/errors.js';
import type { Span, Window } from '../input/window.js';
import type { Operation } from '../jobs/operation.js';
import { Policy } from '../jobs/policy.js';
import type { Tally } from '../jobs/tally.js';
import type { Stores } from './stores.js';

export interface Times {
  readonly fromMs: number;
  readonly toMs: number;
}

const MAX_WINDOWS: number = 10_000;

/** Those of today's definition. */
function spansOf(window: Window, fromMs: number, toMs: number, now: number): Span[] {
  const spans: Span[] = [];
  for (let at = fromMs; at <= now; ) {
    const span = window.spanAt(at);
    if (span.start >= toMs) break;
    if ((span.phase ?? 'open') === 'open' && spans.push(span) > MAX_WINDOWS) {
      throw new TallygateError(
        'INVALID_OPTION',
        `from and to span over ${MAX_WINDOWS} windows: ask for a shorter time`,
      );
    }
    at = span.end;
  }
  return spans;
}

/** An operation on one period, whatever anchor and zone that had. */
function pinned(operation: Operation, span: Span): Operation {
  const { name, lengthMs } = operation.policy.window as Window;
  const window = { name, lengthMs, spanAt: () => span };
  return { ...operation, policy: new Policy({ ...operation.policy, window }), chargedAt: span.start };
}

export interface Kept {
  readonly operation: Operation;
  /** Its time belongs to the periods of two anchors, so it counts only if it has a value. */
  readonly isDoubtful: boolean;
}

/** Each period that overlaps `times`, oldest first, and the present one last. */
export async function periodsIn(stores: Stores, operation: Operation, { fromMs, toMs }: Times): Promise<Kept[]> {
  const { window, retainMs, listsPeriods } = operation.policy;
  const { tallies, spans = [] } = await stores.run({
    verb: listsPeriods ? 'periods' : 'peek',
    operations: [operation],
  });
  const { now } = tallies[0] as Tally;
  if (!window) return [{ operation: { ...operation, chargedAt: now }, isDoubtful: false }];
  if (fromMs >= toMs) return [];
  const from = Math.max(fromMs, now - retainMs);
  const charged = new Map(spans.map((span) => [span.bucket, span]));
  const todays = new Map(spansOf(window, from, toMs, now).map((span) => [span.bucket, span]));
  const others = [...charged.values()].filter(
    ({ bucket, start }) => window.spanAt(start).bucket !== bucket && !todays.has(bucket),
  );
  const present = window.spanAt(now).bucket;
  const rank = ({ bucket, start }: Span): number => (bucket === present ? Number.MAX_VALUE : start);
  return [...new Map([...todays, ...charged]).values()]
    .filter(({ start, end }) => end > from && start < toMs)
    .sort((a, b) => rank(a) - rank(b))
    .map((span) => {
      if (charged.has(span.bucket)) return { operation: pinned(operation, span), isDoubtful: !todays.has(span.bucket) };
      const isDoubtful =
        span.bucket !== present && others.some(({ start, end }) => start < span.end && end > span.start);
      return { operation: { ...operation, chargedAt: span.start }, isDoubtful };
    });
}
