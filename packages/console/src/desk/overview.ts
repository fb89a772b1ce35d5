/** What every process has published lately, and how the servers are. */
import { escapeText, MINUTE, OUTCOMES, type Ranking, rankingKey, SHADOW_MARK, trafficKey } from '@tallygate/core';
import type { Probe, Scored } from '../records/records.js';
import type { Desk } from './desk.js';
import { whoHasId } from './keys.js';
import { plural } from './text.js';
import type { Activity, Leader, Overview, ServerHealth } from './views.js';

const CHARTED_MINUTES: number = 60;
const RANKED_MINUTES: number = 15;
const LEADERS: number = 5;
/** Whoever leads overall is among so many in most minutes. */
const READ_PER_MINUTE: number = 30;
const MAX_COUNTS: number = 1000;

function rankingKeys({ head, engine }: Desk, ranking: Ranking, name: string): string[] {
  // Another process's clock may be a little ahead.
  const last = engine.stores.runtime.wallClock() + MINUTE;
  return Array.from({ length: RANKED_MINUTES + 1 }, (_, age) => rankingKey(head, ranking, name, last - age * MINUTE));
}

/** Highest first, over the last 15 minutes. */
async function ranked(desk: Desk, ranking: Ranking, name: string): Promise<Scored[]> {
  const sums = new Map<string, number>();
  const minutes = await desk.records.highest(rankingKeys(desk, ranking, name), READ_PER_MINUTE);
  for (const [member, sum] of minutes.flat()) sums.set(member, (sums.get(member) ?? 0) + sum);
  return [...sums].sort(([a, ofA], [b, ofB]) => ofB - ofA || (a < b ? -1 : 1));
}

export async function refusalsOf(desk: Desk, name: string, id: string): Promise<number> {
  return (await desk.records.score(rankingKeys(desk, 'refused', name), id)).reduce((sum, each) => sum + each);
}

function leadersIn(sums: readonly Scored[], inShadow: boolean): Leader[] {
  return sums
    .filter(([member]) => member.startsWith(SHADOW_MARK) === inShadow)
    .slice(0, LEADERS)
    .map(([member, count]) => ({ key: whoHasId(member.slice(inShadow ? SHADOW_MARK.length : 0)).text, count }));
}

export async function overview(desk: Desk): Promise<Overview> {
  const now = desk.now();
  const first = now - (now % MINUTE) - (CHARTED_MINUTES - 1) * MINUTE;
  const minutes = Array.from({ length: CHARTED_MINUTES }, (_, index) => first + index * MINUTE);
  const keys = minutes.map((at) => trafficKey(desk.head, at));
  const traffic = (await desk.records.highest(keys, MAX_COUNTS)).map((counts) => new Map(counts));
  const names = new Set(desk.catalog.all.map(({ name }) => name));
  const activity = [...names].map(async (name): Promise<Activity> => {
    const [allowed = [], refused = [], shadow = []] = OUTCOMES.map((outcome) =>
      traffic.map((counts) => counts.get(`${outcome} ${escapeText(name)}`) ?? 0),
    );
    const [users, refusals] = await Promise.all([ranked(desk, 'used', name), ranked(desk, 'refused', name)]);
    const [mostRefused, mostShadowed] = [leadersIn(refusals, false), leadersIn(refusals, true)];
    return { name, allowed, refused, shadow, mostUsed: leadersIn(users, false), mostRefused, mostShadowed };
  });
  return { now, minutes, activity: await Promise.all(activity) };
}

function healthOf({ address, latencyMs, info, error }: Probe): ServerHealth {
  const [usedBytes, maxBytes, evicted] = [info.used_memory, info.maxmemory, info.evicted_keys].map(
    (text) => Number(text) || undefined,
  );
  const policy = info.maxmemory_policy ?? 'noeviction';
  const concerns = [
    error,
    maxBytes && (usedBytes ?? 0) > 0.8 * maxBytes && 'Over 80% of its memory is in use.',
    evicted && `It has evicted ${plural(evicted, 'key')}, so counts may have been lost.`,
    maxBytes && policy !== 'noeviction' && `When it is full it will drop counts, since its policy is ${policy}.`,
    [info.aof_last_write_status, info.rdb_last_bgsave_status].includes('err') && 'Its last write to disk failed.',
  ].filter((concern) => typeof concern === 'string');
  const version = info.valkey_version ?? info.redis_version;
  return { address, isUp: error === undefined, latencyMs, version, usedBytes, maxBytes, concerns };
}

export async function health(desk: Desk): Promise<ServerHealth[]> {
  return (await desk.records.probe()).map(healthOf);
}
