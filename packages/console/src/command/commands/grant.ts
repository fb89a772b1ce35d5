import {
  algorithmNamed,
  type DecodedKey,
  decodeKey,
  type Key,
  type Limit,
  type Policy,
  parsePolicy,
  parseWindow,
} from '@tallygate/core';
import { EXIT, misuse, type Report } from '../command.js';
import type { Database } from '../database.js';
import { type Entry, hasEnded, isBalance } from '../entry.js';
import { findEntries, named } from '../find.js';
import { amount, instant, label, roughly } from '../format.js';
import { withLimiter } from '../limiter.js';
import { type Published, readDefinitions, varies } from '../published.js';
import { unlessScanIsForbidden } from '../scan.js';
import { idsToWrite, keyInJson, type Subject, showKey } from '../subject.js';

/** The flags that say what no limiter has published. */
export interface Placing {
  readonly window: string | undefined;
  readonly timeZone: string | undefined;
  readonly anchor: string | undefined;
  readonly partition: string | undefined;
}

/** More windows than this are not kept of one key. */
const MAX_PAST_WINDOWS: number = 400;

/** That date was a Monday, so every calendar window starts from it as it does with no anchor. */
const ANCHOR_ADVICE: string = 'add --anchor, which is 2001-01-01 for a key that has none';

const aCounter = (name: string): Error => misuse(`${label(name)} is a counter: add to it from the app`);
const cannotKnow = (what: string, name: string, why: string, fix: string): Error =>
  misuse(`cannot know the ${what} of ${label(name)}, since ${why}, so nothing was granted: ${fix}`);

function chooseDefinition(
  published: readonly Published[],
  name: string,
  window: string | undefined,
): Published | undefined {
  const wanted = window === undefined ? undefined : parseWindow({ window }).name;
  const fitting = published.filter((each) => wanted === undefined || each.window === wanted);
  const windows = [...new Set((fitting.length > 0 ? fitting : published).map((each) => each.window ?? 'none'))];
  if (windows.length > 1 || (published.length > 0 && fitting.length === 0)) {
    throw misuse(
      `${label(name)} is published with these windows: ${windows.map(label).join(', ')}. Give one with --window`,
    );
  }
  if (fitting.length === 0 && wanted === undefined) {
    throw cannotKnow(
      'window and time zone',
      name,
      'no limiter has published them',
      'give the limiter insights: true, or add --window',
    );
  }
  const [newest] = fitting.toSorted((a, b) => b.seenAt - a.seenAt);
  if (newest?.algorithm === 'counter') throw aCounter(name);
  if (newest && !algorithmNamed(newest.algorithm)?.grants) {
    throw misuse(`${label(name)} has no window for a grant to last for: raise the key's limit with override`);
  }
  return newest;
}

/** Where the limit counts, by the flags and then by its definition. */
function fieldsOf(name: string, definition: Published | undefined, given: Placing): Omit<Limit, 'key' | 'limit'> {
  const window = given.window ?? definition?.window;
  const timeZone = given.timeZone ?? definition?.timeZone;
  if (window !== undefined && parseWindow({ window }).lengthMs === 0 && timeZone === undefined) {
    const why = definition ? 'it differs between keys' : 'no limiter has published it';
    throw cannotKnow(
      'time zone',
      name,
      why,
      definition ? "add --time-zone, with this key's own" : 'add --time-zone, such as UTC',
    );
  }
  if (given.anchor === undefined && varies(definition, 'anchor'))
    throw cannotKnow('anchor', name, 'it differs between keys', ANCHOR_ADVICE);
  const anchor = given.anchor ?? (definition?.anchor === undefined ? undefined : new Date(definition.anchor));
  const chosenBy = algorithmNamed(definition?.algorithm)?.chosenBy;
  return {
    name,
    window,
    timeZone,
    anchor,
    hold: definition?.holdMs,
    retain: definition?.retainMs,
    ...(chosenBy as Pick<Limit, 'algorithm' | 'align'>),
  };
}

function countsIn(policy: Policy, { key, now }: Entry): boolean {
  for (let at = now, turns = 0; at >= 0 && turns < MAX_PAST_WINDOWS; turns++) {
    const { path, start } = policy.periodAt(at);
    if (path === key.place.path) return true;
    at = start - 1;
  }
  return false;
}

function keyFrom(decoded: DecodedKey, what: string): Key {
  if (typeof decoded === 'string' || Array.isArray(decoded)) return decoded as Key;
  throw misuse(`the ${what} is stored as a digest, which cannot be turned back: give it whole`);
}

/** The one key that is meant, as the limiter takes it. */
function chooseKey(subject: Subject, entries: readonly Entry[]): { id: string; key: Key } {
  const stored = subject.meanings.filter(({ id }) => entries.some(({ key }) => key.id === id));
  const meant = stored.length > 0 ? stored : subject.meanings.filter(({ id }) => idsToWrite(subject).includes(id));
  const [{ id, form } = { id: '', form: 'id' }, ...others] = meant;
  if (others.length > 0) {
    const choices = meant.map((each) => `--as ${each.form}`).join(' or ');
    throw misuse(
      `${label(subject.text)} may name ${meant.length} different keys, so nothing was granted: add ${choices}`,
    );
  }
  return {
    id,
    key: form === 'id' ? subject.text : form === 'json' ? keyInJson(subject.text) : keyFrom(decodeKey(id), 'key'),
  };
}

export async function grant(
  database: Database,
  subject: Subject,
  name: string,
  units: number,
  given: Placing,
): Promise<Report> {
  const all = named((await unlessScanIsForbidden(findEntries(database, subject, given)))?.own ?? [], name);
  const published = await readDefinitions(database, name);
  if (published.length === 0 && all.length > 0 && all.every(({ key }) => isBalance(key.place))) throw aCounter(name);
  const definition = chooseDefinition(published, name, given.window);
  const fields = fieldsOf(name, definition, given);
  const policy = parsePolicy(fields);
  const { id, key } = chooseKey(subject, all);

  // What the key has stored must bear the definition out, or the grant would go where no decision looks.
  const stored = all.filter((each) => each.key.id === id && !each.key.place.isBlock && !hasEnded(each));
  const rivals = definition ? stored.filter((each) => each.key.place.window?.name === policy.window?.name) : stored;
  const matching = rivals.filter((each) => countsIn(policy, each));
  if (rivals.length > 0 && matching.length === 0) {
    throw cannotKnow(
      'window',
      name,
      `this key counts in ${label((rivals[0] as Entry).key.place.path.slice(1))}`,
      (rivals[0] as Entry).key.place.bucket
        ? 'give its --window, --time-zone and --anchor'
        : 'give the limiter insights: true',
    );
  }
  if (given.anchor === undefined && definition?.anchor !== undefined && matching.length === 0) {
    throw cannotKnow('anchor', name, 'each key may have its own', ANCHOR_ADVICE);
  }
  const partitions = [...new Set(matching.map((each) => each.key.partition))];
  const mayBePartitioned = definition?.partitioned || varies(definition, 'partitioned');
  if (given.partition === undefined && (partitions.length > 1 || (partitions.length === 0 && mayBePartitioned))) {
    throw cannotKnow('partition', name, 'this key has usage in none or in several', 'add --partition');
  }
  const partition = given.partition ?? (partitions[0] && keyFrom(decodeKey(partitions[0]), 'partition'));

  const limit = { ...fields, key, partition, limit: 0 };
  const endsInMs = await withLimiter(database, async (limiter) => {
    await limiter.grant(limit, units);
    return (await limiter.peek(limit)).limits[0]?.resetAfterMs ?? 0;
  });
  const { window } = policy;
  const until = Math.round((Date.now() + endsInMs) / 1000) * 1000;
  const place = `${window?.name}${window?.timeZone ? `, ${window.timeZone}` : ''}`;
  // A grant under a mistyped name or window is stored, and does nothing.
  const warnings =
    definition || matching.length > 0
      ? []
      : [`${label(name)} is not published, and this key had no usage in that window: check both with tallygate list.`];
  return {
    exitCode: EXIT.ok,
    lines: [
      `Granted ${amount(units)} to ${showKey(decodeKey(id))} on ${label(name)} (${place}), until ${instant(until)} (in ${roughly(endsInMs)}).`,
      ...warnings,
    ],
    data: {
      key: decodeKey(id),
      name,
      amount: units,
      window: window?.name,
      timeZone: window?.timeZone,
      until: new Date(until).toISOString(),
      warnings,
    },
  };
}
