import type { OverrideRecord } from '@tallygate/core';
import { type BareStep, record } from '../../desk/changes.js';
import { customer } from '../../desk/customer.js';
import type { Desk } from '../../desk/desk.js';
import { whoHasId } from '../../desk/keys.js';
import type { Logged } from '../../desk/views.js';
import { describeChange, make } from '../changes.js';
import { EXIT, type Report } from '../command.js';
import { type Context, signed } from '../context.js';
import type { Database } from '../database.js';
import { type Entry, hasEnded, toData } from '../entry.js';
import { entryTable } from '../entry-table.js';
import { findEntries, named } from '../find.js';
import { iso, label, paragraphs, section } from '../format.js';
import { clearOverrides, findOverrides, overrideData, overrideTable } from '../overrides.js';
import { unlessScanIsForbidden } from '../scan.js';
import { keysToWrite, type Subject } from '../subject.js';
import { KEEP_USAGE_SCRIPT } from './script.generated.js';

const isLockOut = (entry: Entry): boolean => entry.key.place.isBlock && !hasEnded(entry);

function lifting(what: string, until: number | undefined, lift: () => Promise<unknown>): BareStep {
  let blockedUntil = iso(until) ?? 'not known';
  return {
    what,
    figures: async () => ({ 'Blocked until': blockedUntil }),
    async apply() {
      await lift();
      blockedUntil = 'not blocked';
      return undefined;
    },
  };
}

async function liftPause(desk: Desk, { key, name, until }: OverrideRecord, note?: string): Promise<void> {
  const step = lifting(`Lift the pause of ${name}`, until, () =>
    desk.engine.stores.overrides.change({ key, name, isPause: true }),
  );
  await record(desk, { action: 'unblock', key: whoHasId(key).text, name }, step, signed(note));
}

/** `own` has the usage that was to start from 0 when the lock-out ended. */
async function liftStored(
  desk: Desk,
  database: Database,
  lockOut: Entry,
  own: readonly Entry[],
  note?: string,
): Promise<void> {
  const { id, place } = lockOut.key;
  const clearing = named(own, place.name).filter(({ key, cell, now }) => key.id === id && (cell?.clearsAt ?? 0) > now);
  const step = lifting(`Lift the lock-out from ${place.name}`, lockOut.resetAt, async () => {
    for (const key of lockOut.cellKeys) await database.send(key, 'UNLINK', key);
    for (const key of clearing.flatMap(({ cellKeys }) => cellKeys))
      await database.send(key, 'EVAL', KEEP_USAGE_SCRIPT, '1', key);
  });
  await record(desk, { action: 'unblock', key: whoHasId(id).text, name: place.name }, step, signed(note));
}

async function liftDeclared(desk: Desk, subject: Subject, name: string | undefined, note?: string): Promise<Logged[]> {
  const lifted: Logged[] = [];
  for (const { who } of keysToWrite(subject)) {
    const { standings } = await customer(
      desk,
      who,
      name === undefined ? desk.catalog.limits : desk.catalog.named(name),
    );
    for (const { id, refusal } of standings) {
      if (refusal?.cause === 'locked-out')
        lifted.push(await make(desk, { action: 'unblock', key: who.text, name: id }, note));
    }
  }
  return lifted;
}

/** Lifts bans, pauses and lock-outs, and keeps usage, grants and other overrides. */
export async function unblock(
  context: Context,
  subject: Subject,
  name: string | undefined,
  note?: string,
): Promise<Report> {
  const { desk, hasConfig } = context;
  const overrides = await findOverrides(desk, subject);
  const allBans = overrides.own.filter(({ limit }) => limit === 0);
  const bans = allBans.filter((each) => name === undefined || each.name === name);
  const keptBans = [...allBans.filter((each) => !bans.includes(each)), ...overrides.wider];
  const found = hasConfig
    ? { own: [], related: [] }
    : await unlessScanIsForbidden(findEntries(await context.database(), subject));
  const own = named(found?.own ?? [], name);
  const lockOuts = own.filter(isLockOut);
  const keptLockOuts = named(found?.related ?? [], name).filter(isLockOut);

  for (const ban of bans) await (ban.isPause ? liftPause(desk, ban, note) : clearOverrides(desk, [ban], note));
  for (const lockOut of lockOuts) await liftStored(desk, await context.database(), lockOut, own, note);
  const changes = hasConfig ? await liftDeclared(desk, subject, name, note) : [];

  const isDone = bans.length + lockOuts.length + changes.length > 0;
  const none = `${label(subject.text)} has no ban${found ? ' or lock-out' : ''}${name === undefined ? '' : ` named ${label(name)}`}.`;
  const lines = paragraphs(
    isDone ? [] : [none],
    section('Bans lifted:', overrideTable(bans)),
    section(
      'Lock-outs lifted. Usage stays, so a limit that is still spent locks the key out again:',
      changes.length > 0 ? ['', ...changes.map(describeChange)] : entryTable(lockOuts),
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
      lockOuts: found ? [...lockOuts.map(toData), ...changes] : null,
      kept: { bans: keptBans.map(overrideData), lockOuts: keptLockOuts.map(toData) },
    },
  };
}
