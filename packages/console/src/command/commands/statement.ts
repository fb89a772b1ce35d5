/** `export` of one key, which reads its periods by name and scans nothing. */
import { parseZone } from '@tallygate/core';
import type { Desk } from '../../desk/desk.js';
import { LINE_COLUMNS, PERIOD_COLUMNS, type Range, statement } from '../../desk/history.js';
import { chooseKey } from '../changes.js';
import { EXIT, type Report } from '../command.js';
import { Output } from '../export/output.js';
import { plural } from '../format.js';
import type { Subject } from '../subject.js';
import type { ExportOptions } from './export.js';

export async function exportKey(
  desk: Desk,
  subject: Subject,
  { name, format, journal, at }: ExportOptions,
): Promise<Report> {
  const declared = desk.catalog.one(name);
  const who = await chooseKey(desk, subject);
  let range: Range = {};
  if (at !== undefined) {
    const { policy } = desk.operationOf(await desk.entryFor(declared, who));
    const instant = parseZone(policy.window?.timeZone).toInstant(at);
    const { start, end } = policy.periodAt(instant);
    range = policy.window ? { from: start, to: end } : { from: instant };
  }
  const output = new Output(format, journal ? LINE_COLUMNS : PERIOD_COLUMNS);
  for await (const row of statement(desk, declared, who, { ...range, journal })) await output.add(row);
  await output.flush();
  return {
    exitCode: output.rows > 0 ? EXIT.ok : EXIT.negative,
    lines: [`Exported ${plural(output.rows, 'row')}.`],
    isAside: true,
  };
}
