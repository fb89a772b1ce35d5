/** `reset` with a config, which has the limiter do it. */
import { preview } from '../../desk/changes.js';
import { customer } from '../../desk/customer.js';
import type { Desk } from '../../desk/desk.js';
import type { Who } from '../../desk/keys.js';
import { chooseKey, describeChange, make } from '../changes.js';
import { EXIT, misuse, type Report } from '../command.js';
import { label, paragraphs, safe } from '../format.js';
import type { Subject } from '../subject.js';

/** What does not come back by itself stays: stock and balances, and the usage that may be billed. */
async function sweepOf(desk: Desk, who: Who): Promise<{ cleared: string[]; kept: string[] }> {
  const { standings, balances, faults } = await customer(desk, who);
  const unread = faults.find(({ code }) => code !== 'UNKNOWN_PLAN');
  if (unread)
    throw misuse(`${label(unread.id)} could not be read, so nothing was reset: ${safe(unread.message)}. Give --name`);
  const used = standings.filter(({ used, granted, refusal }) => used + granted > 0 || refusal?.cause === 'locked-out');
  const kept = [...used.filter(({ periods }) => periods), ...balances.filter(({ exists }) => exists)];
  return { cleared: used.flatMap(({ id, periods }) => (periods ? [] : id)), kept: kept.map(({ id }) => id) };
}

export async function resetDeclared(
  desk: Desk,
  subject: Subject,
  name: string | undefined,
  dryRun: boolean,
  note?: string,
): Promise<Report> {
  const named = name === undefined ? undefined : desk.catalog.named(name).map(({ view }) => view.id);
  const who = await chooseKey(desk, subject);
  const { cleared, kept } = named ? { cleared: named, kept: [] } : await sweepOf(desk, who);
  const asked = cleared.map((id) => ({ action: 'reset', key: who.text, name: id }));
  const changes = await Promise.all(asked.map((change) => (dryRun ? preview(desk, change) : make(desk, change, note))));
  return {
    exitCode: changes.length > 0 ? EXIT.ok : EXIT.negative,
    lines: paragraphs(
      changes.length > 0
        ? [dryRun ? 'Would be done:' : 'Done:', ...changes.map(describeChange)]
        : [`${label(subject.text)} has no usage to clear.`],
      kept.length > 0
        ? [`Kept, since retained windows and counters are cleared only by --name: ${kept.map(label).join(', ')}.`]
        : [],
    ),
    data: { dryRun, changes, kept },
  };
}
