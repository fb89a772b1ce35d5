import { algorithmNamed, decodeKey, type Limit, parseWindow } from '@tallygate/core';
import { grantEndOf } from '../../desk/actions/usage.js';
import { Desk } from '../../desk/desk.js';
import { chooseKey, make } from '../changes.js';
import { EXIT, misuse, type Report } from '../command.js';
import type { Context } from '../context.js';
import { amount, instant, label, roughly } from '../format.js';
import { readDefinitions, varies } from '../published.js';
import { type Subject, showKey } from '../subject.js';

/** The flags that say what differs between the keys of a published limit. */
export interface Placing {
  readonly window: string | undefined;
  readonly timeZone: string | undefined;
  readonly anchor: string | undefined;
  readonly partition: string | undefined;
}

/** Without a config, a limit is known by what its limiter has published and the flags say, or not at all. */
async function publishedLimit(context: Context, name: string, given: Placing): Promise<Omit<Limit, 'key'>> {
  const cannotKnow = (why: string, flag?: string): Error =>
    misuse(`${label(name)} ${why}, so nothing was granted: add --config${flag ? `, or ${flag}` : ''}`);
  const window = given.window && parseWindow(given).name;
  const all = await readDefinitions(await context.database(), name);
  const fitting = all.filter((each) => !window || each.window === window);
  const [definition] = fitting.sort((a, b) => b.seenAt - a.seenAt);
  if (!definition) throw cannotKnow(`is not published${all.length > 0 ? ' with that window' : ''}`);
  if (fitting.some((each) => each.window !== definition.window)) throw cannotKnow('has several windows', '--window');
  if (definition.algorithm === 'counter') throw misuse(`${label(name)} is a counter: set it in the console`);
  if (definition.from !== undefined || varies(definition, 'from')) throw cannotKnow('is a campaign');
  for (const [field, value, flag] of [
    ['timeZone', given.timeZone, '--time-zone'],
    ['anchor', given.anchor, '--anchor, which is 2001-01-01 for a key that has none'],
    ['partitioned', given.partition, '--partition'],
  ] as const) {
    const isOwn = varies(definition, field) || (field !== 'timeZone' && definition[field] !== undefined);
    if (isOwn && value === undefined) throw cannotKnow('is stored in a place of its own for each key', flag);
  }
  return {
    name,
    // A grant does not depend on it.
    limit: Infinity,
    window: definition.window,
    timeZone: given.timeZone ?? definition.timeZone,
    anchor: given.anchor,
    partition: given.partition,
    hold: definition.holdMs,
    retain: definition.retainMs,
    ...(algorithmNamed(definition.algorithm)?.chosenBy as Pick<Limit, 'algorithm' | 'align'>),
  };
}

export async function grant(
  context: Context,
  subject: Subject,
  name: string,
  units: number,
  given: Placing,
  note?: string,
): Promise<Report> {
  if (context.hasConfig && Object.values(given).some(Boolean)) {
    throw misuse('the config says where the limit counts: leave out --window, --time-zone, --anchor and --partition');
  }
  const desk = context.hasConfig
    ? context.desk
    : new Desk({ limiter: context.desk.limiter, limits: [await publishedLimit(context, name, given)] });
  const known = desk.catalog.limit(name);
  const who = await chooseKey(desk, subject);
  const change = await make(desk, { action: 'grant', key: who.text, name, amount: units }, note);
  const tally = await desk.peek(await desk.entryFor(known, who));
  const [{ window }, key] = [tally.operation.policy, decodeKey(who.id)];
  const until = grantEndOf(tally);
  const place = `${window?.name}${window?.timeZone ? `, ${window.timeZone}` : ''}`;
  return {
    exitCode: EXIT.ok,
    lines: [
      `Granted ${amount(units)} to ${showKey(key)} on ${label(known.name)} (${place}), until ${instant(until)} (in ${roughly(until - tally.now)}).`,
    ],
    data: {
      key,
      name: known.name,
      amount: units,
      window: window?.name,
      timeZone: window?.timeZone,
      until: new Date(until).toISOString(),
      change,
    },
  };
}
