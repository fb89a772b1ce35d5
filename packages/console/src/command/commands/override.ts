/** `override`, `block` and `overrides`. */
import type { OverrideChange, OverrideRecord } from '@tallygate/core';
import type { Desk } from '../../desk/desk.js';
import { make } from '../changes.js';
import { EXIT, misuse, type Report } from '../command.js';
import type { Context } from '../context.js';
import type { Database } from '../database.js';
import { listNames } from '../find.js';
import { label, paragraphs, section } from '../format.js';
import { clearOverrides, covers, findOverrides, overrideData, overrideTable, readInForce } from '../overrides.js';
import { provesInsights, readDefinitions } from '../published.js';
import { unlessForbidden } from '../server.js';
import { keysToWrite, type Subject } from '../subject.js';

/** An override under a mistyped name would be stored and do nothing. */
async function doubtsAbout(database: Database, name: string | undefined): Promise<string[]> {
  if (name === undefined) return [];
  const published = (await unlessForbidden(readDefinitions(database))) ?? [];
  const named = published.filter((each) => each.name === name);
  if (named.some(({ algorithm }) => algorithm !== 'counter')) return [];
  if (named.length > 0) throw misuse(`${label(name)} is a counter, which no override covers: name a limit`);
  const isMiscased = published.some((each) => each.name.toLowerCase() === name.toLowerCase());
  if (!(isMiscased || provesInsights(published))) return [];
  return [
    `No limiter has published a limit named ${label(name)}. Published: ${listNames(published.map((each) => each.name))}.`,
  ];
}

/** Whether `rival` goes before a new override on a limit that both cover. Nothing goes before a ban. */
function outranks(rival: OverrideRecord, name: string | undefined, limit: number): boolean {
  if (limit === 0 || !covers(rival, name)) return false;
  return rival.limit === 0 || (name === undefined && rival.name !== undefined);
}

export async function override(
  context: Context,
  subject: Subject,
  name: string | undefined,
  to: NonNullable<OverrideChange['to']>,
): Promise<Report> {
  const { desk } = context;
  const warnings = context.hasConfig ? [] : await doubtsAbout(await context.database(), name);
  const meanings = keysToWrite(subject);
  const ids = meanings.map(({ id }) => id);
  const before = (await readInForce(desk)).covering(ids);
  const asked = {
    action: to.limit === 0 ? 'ban' : 'override',
    name,
    amount: String(to.limit),
    for: to.forMs < Infinity ? to.forMs : undefined,
  };
  for (const { who } of meanings) await make(desk, { ...asked, key: who.text }, to.note);
  const set = await desk.engine.stores.overrides.find(ids.map((key) => ({ key, name })));
  const replaced = before.filter((each) => ids.includes(each.key) && each.name === name && !each.isPause);
  const winning = before.filter((each) => !replaced.includes(each) && outranks(each, name, to.limit));
  return {
    exitCode: EXIT.ok,
    data: {
      set: set.map(overrideData),
      replaced: replaced.map(overrideData),
      winning: winning.map(overrideData),
      warnings,
    },
    lines: paragraphs(
      section('Set, and in force everywhere within 2s:', overrideTable(set)),
      section('In place of:', overrideTable(replaced)),
      section('These still win for their limits, until they are cleared:', overrideTable(winning)),
      warnings,
    ),
  };
}

export async function clearOverride(
  desk: Desk,
  subject: Subject,
  name: string | undefined,
  note?: string,
): Promise<Report> {
  const { own, wider } = await findOverrides(desk, subject);
  const cleared = own.filter((each) => each.name === name && !each.isPause);
  const kept = [...own.filter((each) => !cleared.includes(each)), ...wider];
  await clearOverrides(desk, cleared, note);
  const none = `${label(subject.text)} has no override ${name === undefined ? 'without a name' : `named ${label(name)}`}.`;
  return {
    exitCode: cleared.length > 0 ? EXIT.ok : EXIT.negative,
    data: { cleared: cleared.map(overrideData), kept: kept.map(overrideData) },
    lines: paragraphs(
      cleared.length > 0 ? section('Cleared:', overrideTable(cleared)) : [none],
      section('Kept:', overrideTable(kept)),
    ),
  };
}

/** With a name, it lists those that cover that limit. */
export async function overrides(desk: Desk, subject: Subject | undefined, name: string | undefined): Promise<Report> {
  const { all, covering } = await readInForce(desk);
  const found = (subject ? covering(subject.meanings.map(({ id }) => id)) : all).filter((each) => covers(each, name));
  const whose = subject ? ` for ${label(subject.text)}` : '';
  return {
    exitCode: found.length > 0 ? EXIT.ok : EXIT.negative,
    data: { overrides: found.map(overrideData) },
    lines:
      found.length > 0
        ? overrideTable(found)
        : [`No override is in force${whose} under the prefix ${label(desk.engine.settings.prefix)}.`],
  };
}
