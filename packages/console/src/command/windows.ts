/** When a stored window ends, by its key's name. That gives its start by the wall clock, but no time zone or anchor. */
import { algorithmNamed, Cache, DAY, HOUR, type Place, parseWindow, parseZone, startOfBucket } from '@tallygate/core';
import type { Database } from './database.js';
import { type Published, readDefinitions } from './published.js';

/** From `--time-zone` and `--anchor`, for the calendar windows whose own are not published. */
export interface Calendar {
  readonly timeZone?: string;
  readonly anchor?: string;
}

/** What is known of limits beyond their keys. */
export interface Knowledge extends Calendar {
  /** The newest first. */
  readonly definitions: readonly Published[];
}

export interface Ends {
  readonly first: number;
  readonly last: number;
  readonly zone?: ReturnType<typeof parseZone>;
  readonly needs?: '--time-zone' | '--anchor';
}

/** How far the world's clocks are from UTC. */
export const MOST_AHEAD_MS: number = 14 * HOUR;
export const MOST_BEHIND_MS: number = 12 * HOUR;

/** Placing a calendar window takes far longer than reading its key. */
const ends: Cache<number | undefined> = new Cache(10_000);

export async function readKnowledge(database: Database, { timeZone, anchor }: Calendar = {}): Promise<Knowledge> {
  const definitions = await readDefinitions(database);
  return { definitions: definitions.sort((a, b) => b.seenAt - a.seenAt), timeZone, anchor };
}

export function definitionOf({ definitions }: Knowledge, { name, window, layout }: Place): Published | undefined {
  return definitions.find((each) => {
    if (each.name !== name || each.window !== window?.name) return false;
    const algorithm = algorithmNamed(each.algorithm);
    return algorithm !== undefined && algorithm.keys.suffix === layout.suffix;
  });
}

/** The start of a window by its own wall clock, in ISO 8601 with no offset. */
export function wallStartOf(bucket: string): string {
  return new Date(startOfBucket(bucket)).toISOString().replace(/(\.000)?Z$/, '');
}

/** The end of a calendar window in a zone, if one starts there as its key says. */
function endIn({ window, bucket = '' }: Place, timeZone: string, anchor?: number | string): number | undefined {
  const id = `${window?.name} ${bucket} ${timeZone} ${anchor}`;
  if (ends.has(id)) return ends.get(id);
  const start = parseZone(timeZone).toInstant(startOfBucket(bucket));
  const spans = [anchor, anchor ?? start].map((each) =>
    parseWindow({ window: window?.name, timeZone, anchor: each }).spanAt(start),
  );
  return ends.keep(id, spans.find((span) => span.bucket === bucket)?.end);
}

/** The end by the window's own wall clock. One that starts on a month's last day may be anchored to a later day. */
export function wallEndsOf(place: Place): [earliest: number, latest: number] {
  if (place.end !== undefined) return [place.end, place.end];
  const start = startOfBucket(place.bucket ?? '');
  const end = endIn(place, 'UTC') as number;
  const mayBeCutShort = /month|year/.test(place.window?.name ?? '') && new Date(start + DAY).getUTCDate() === 1;
  return [end, mayBeCutShort ? end + (31 - new Date(start).getUTCDate()) * DAY : end];
}

/** The instants between which a calendar window ends, by its name alone, and the flag that would narrow them. */
export function endsOf(place: Place, knowledge: Knowledge): Ends {
  const [earliest, latest] = wallEndsOf(place);
  const definition = definitionOf(knowledge, place);
  const timeZone = definition?.timeZone ?? knowledge.timeZone;
  if (timeZone === undefined) {
    return { first: earliest - MOST_AHEAD_MS, last: latest + MOST_BEHIND_MS, needs: '--time-zone' };
  }
  const zone = parseZone(timeZone);
  const anchor = earliest === latest ? undefined : (definition?.anchor ?? knowledge.anchor);
  const end = earliest === latest || anchor !== undefined ? endIn(place, timeZone, anchor) : undefined;
  if (end !== undefined) return { first: end, last: end, zone };
  return { first: zone.toInstant(earliest), last: zone.toInstant(latest), zone, needs: '--anchor' };
}
