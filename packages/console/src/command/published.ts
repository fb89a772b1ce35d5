/** What the limiters have published under the option `insights` and for `retain`, unless a config declares it. */
import {
  CREDIT_FIELDS,
  type Definition,
  definitionFor,
  definitionsKey,
  identityOfDefinition,
  isPlanLimit,
  MINUTE,
  mergeDefinitions,
  rankingKey,
} from '@tallygate/core';
import type { Declared } from '../desk/catalog.js';
import type { Database } from './database.js';
import { scoresIn } from './scan.js';

export interface Published extends Definition {
  /** When a process last said that it uses it. */
  readonly seenAt: number;
}

/** A process repeats a definition each minute while it uses it, so one that is this far behind is of an earlier deploy. */
const OUTDATED_AFTER_MS: number = 5 * MINUTE;
/** These name the stored key, so a customer who is seldom seen must still count. */
const PLACING_FIELDS = ['timeZone', 'anchor', 'partitioned'] as const;
export const REFUSED_WITHIN_MS: number = 15 * MINUTE;

function parseDefinition(text: string): Definition | undefined {
  try {
    const definition = JSON.parse(text) as Definition;
    return typeof definition.name === 'string' && typeof definition.algorithm === 'string' ? definition : undefined;
  } catch {
    return undefined;
  }
}

/** Whether a field differs between its calls, and so is left out. */
export function varies(definition: Definition | undefined, field: keyof Definition): boolean {
  return definition?.varies?.includes(field) === true;
}

/** Whether any of its calls has `retain`. */
export function retains(definition: Definition): boolean {
  return definition.retainMs !== undefined || varies(definition, 'retainMs');
}

/** Whether any of its calls has rollover, packs or overage. */
export function takesCredit(definition: Definition): boolean {
  return CREDIT_FIELDS.some((field) => definition[field] !== undefined || varies(definition, field));
}

function placingOf(older: Definition, newest: Definition): Definition {
  const differing = PLACING_FIELDS.filter((field) => older[field] !== newest[field] || varies(older, field));
  // Only some plans may have `retain`, and their past windows are kept however long ago they were last seen.
  return { ...newest, varies: retains(older) && !retains(newest) ? [...differing, 'retainMs'] : differing };
}

/** The anchor and zone of a plan's calendar window are each account's own. */
function declaredDefinitions(declared: Declared): Published[] {
  const found = new Map<string, Definition>();
  for (const definition of declared.samples.map(definitionFor)) {
    const isOwn = 'limit' in declared && isPlanLimit(declared.limit) && definition.timeZone !== undefined;
    const known = found.get(identityOfDefinition(definition)) ?? {
      ...definition,
      varies: isOwn ? ['anchor', 'timeZone'] : undefined,
    };
    found.set(identityOfDefinition(definition), mergeDefinitions(known, definition));
  }
  return [...found.values()].map((definition) => ({ ...definition, seenAt: Date.now() }));
}

/** One for each name, window and algorithm, in that order. A field that differs between calls is named in `varies`. */
export async function readDefinitions(database: Database, name?: string): Promise<Published[]> {
  const declared = database.declared?.catalog.all.filter((each) => name === undefined || each.name === name);
  if (declared) return declared.flatMap(declaredDefinitions);
  const found = new Map<string, { definition: Definition; seenAt: number }>();
  for (const [text, seenAt] of (await scoresIn(database, definitionsKey(database.head))).reverse()) {
    const definition = parseDefinition(text);
    if (!definition || (name !== undefined && definition.name !== name)) continue;
    const newest = found.get(identityOfDefinition(definition));
    if (!newest) found.set(identityOfDefinition(definition), { definition, seenAt });
    else {
      const isOutdated = seenAt < newest.seenAt - OUTDATED_AFTER_MS;
      newest.definition = mergeDefinitions(
        newest.definition,
        isOutdated ? placingOf(definition, newest.definition) : definition,
      );
    }
  }
  return [...found]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, { definition, seenAt }]) => ({ ...definition, seenAt }));
}

/** Whether some limiter is sure to have `insights`. Retained windows are published without it. */
export function provesInsights(published: readonly Published[]): boolean {
  return published.some((each) => !each.window || !retains(each));
}

/** How often a limit has lately refused each encoded key, for those that it refused most. */
export async function readRefused(database: Database, name: string): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  const now = Date.now();
  // An app's clock may be a little ahead.
  for (let at = now + MINUTE; at > now - REFUSED_WITHIN_MS; at -= MINUTE) {
    for (const [id, count] of await scoresIn(database, rankingKey(database.head, 'refused', name, at))) {
      counts.set(id, (counts.get(id) ?? 0) + count);
    }
  }
  return counts;
}
