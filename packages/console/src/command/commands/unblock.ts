import { EXIT, type Report } from '../command.js';
import type { Database } from '../database.js';
import { type Entry, hasEnded, toData } from '../entry.js';
import { entryTable } from '../entry-table.js';
import { findEntries, named } from '../find.js';
import { label, paragraphs, section } from '../format.js';
import { clearOverrides, findOverrides, overrideData, overrideTable } from '../overrides.js';
import { unlessScanIsForbidden } from '../scan.js';
import type { Subject } from '../subject.js';
import { KEEP_USAGE_SCRIPT } from './script.generated.js';

const isLockOut = (entry: Entry): boolean => entry.key.place.isBlock && !hasEnded(entry);

/** Lifts bans and lock-outs, and keeps usage, grants and other overrides. */
export async function unblock(database: Database, subject: Subject, name: string | undefined): Promise<Report> {
  const overrides = await findOverrides(database, subject);
  const allBans = overrides.own.filter(({ limit }) => limit === 0);
  const bans = allBans.filter((each) => name === undefined || each.name === name);
  const keptBans = [...allBans.filter((each) => !bans.includes(each)), ...overrides.wider];
  const found = await unlessScanIsForbidden(findEntries(database, subject));
  const own = named(found?.own ?? [], name);
  const lockOuts = own.filter(isLockOut);
  const keptLockOuts = named(found?.related ?? [], name).filter(isLockOut);

  await clearOverrides(database, bans);
  for (const key of lockOuts.flatMap(({ cellKeys }) => cellKeys)) await database.send(key, 'UNLINK', key);
  for (const key of own.flatMap(({ cell, now, cellKeys }) => ((cell?.clearsAt ?? 0) > now ? cellKeys : []))) {
    await database.send(key, 'EVAL', KEEP_USAGE_SCRIPT, '1', key);
  }

  const isDone = bans.length + lockOuts.length > 0;
  const none = `${label(subject.text)} has no ban${found ? ' or lock-out' : ''}${name === undefined ? '' : ` named ${label(name)}`}.`;
  const lines = paragraphs(
    isDone ? [] : [none],
    section('Bans lifted:', overrideTable(bans)),
    section(
      'Lock-outs lifted. Usage stays, so a limit that is still spent locks the key out again:',
      entryTable(lockOuts),
    ),
    section('Still banned:', overrideTable(keptBans)),
    section(
      'Still locked out, since a list is a key of its own. To lift one, give it as the key:',
      entryTable(keptLockOuts),
    ),
    found ? [] : ['Lock-outs were not looked for, since SCAN is not allowed here.'],
  );
  return {
    exitCode: isDone ? EXIT.ok : EXIT.negative,
    lines,
    data: {
      bans: bans.map(overrideData),
      lockOuts: found ? lockOuts.map(toData) : null,
      kept: { bans: keptBans.map(overrideData), lockOuts: keptLockOuts.map(toData) },
    },
  };
}
