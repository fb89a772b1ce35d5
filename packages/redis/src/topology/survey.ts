/** The questions that lua/survey.lua answers. */
import { partitionHead, partitionTag, receiptKey } from '@tallygate/core';
import type { Context } from '../context.js';
import { isCrossSlot, unavailable } from '../failures.js';
import { Script } from '../script.js';
import { SURVEY_SCRIPT } from './script.generated.js';

/**
 * - `single`: one server, which runs a script on any keys.
 * - `cluster`: a Cluster, through a client that routes by slot.
 * - `endpoint`: one address that refuses a script whose keys span slots.
 * - `proxy`: one address that sends a script to the backend of its first key's hash tag, and checks no other key.
 * - `blind-proxy`: the same, but by the whole key, so no two keys can be kept together.
 */
export type TopologyKind = 'single' | 'cluster' | 'endpoint' | 'proxy' | 'blind-proxy';

export const SURVEY: Script = new Script(SURVEY_SCRIPT);
/** Two equal backends pass for one server once in two billion starts. */
const WITNESSES: number = 32;
/** How long lua/survey.lua keeps a count. */
const COUNT_LASTS_MS: number = 10_000;

const randomName = ({ runtime }: Context): string => runtime.randomBytes(9).toString('hex');

/** Keys that do not exist, with hash tags in many slots. */
export function scatteredKeys(head: string): string[] {
  return Array.from({ length: 16 }, (_, index) => receiptKey(head, String(index), ''));
}

/**
 * Whether calls that are routed by these hash tags all reach one server. The count removes itself if it `tidies`, and
 * then a call that comes twice can make the answer a wrong no.
 */
async function reachOneServer(
  context: Context,
  tagOf: () => string,
  tidies: boolean,
  calls: number = WITNESSES,
): Promise<boolean> {
  const scratchKey = (): string => receiptKey(context.head, tagOf(), randomName(context));
  const [tally, startedAt] = [scratchKey(), context.runtime.now()];
  const count = (): Promise<string> =>
    SURVEY.ask(context, [scratchKey(), tally], `["count",${tidies && calls}]`, false);
  const results: PromiseSettledResult<string>[] = [];
  while (results.length < calls) {
    const length = Math.min(calls - results.length, context.client.maxOpenCalls ?? calls);
    results.push(...(await Promise.allSettled(Array.from({ length }, count))));
  }
  const counts = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  // Two backends that answer are proof enough, though a third is down.
  if (new Set(counts).size < counts.length) {
    if (context.runtime.now() - startedAt < COUNT_LASTS_MS) return false;
    throw unavailable('Redis answered too slowly to show whether it is one server');
  }
  for (const result of results) if (result.status === 'rejected') throw result.reason;
  return true;
}

/** `gently` tries one call before the many, for a server that has been refusing them. */
export async function findKind(context: Context, gently: boolean): Promise<TopologyKind> {
  if (context.client.isCluster) return 'cluster';
  const anyTag = (): string => randomName(context);
  try {
    if (gently) await reachOneServer(context, anyTag, true, 1);
    if (await reachOneServer(context, anyTag, true)) return 'single';
    const tag = randomName(context);
    const [single, byTag] = await Promise.all(
      [anyTag, () => tag].map((tagOf) => reachOneServer(context, tagOf, false)),
    );
    return single ? 'single' : byTag ? 'proxy' : 'blind-proxy';
  } catch (error) {
    if (!isCrossSlot(error)) throw error;
    await context.client.findNodes?.(scatteredKeys(context.head));
    return context.client.isCluster ? 'cluster' : 'endpoint';
  }
}

/** Whether the server's hash tag is the last pair of braces in a key, as by the default rule of Redis Enterprise. */
export async function hashesLastBraces(context: Context): Promise<boolean> {
  if (context.client.isCluster) return false;
  const keys = scatteredKeys(partitionHead(context.head, partitionTag(0)));
  try {
    await SURVEY.ask(context, keys, '["text"]', false);
    return false;
  } catch (error) {
    if (isCrossSlot(error)) return true;
    throw error;
  }
}

/** A command that holds need and the server lacks or forbids. `first` loads the script for the other questions too. */
export async function findLacking(context: Context, first: boolean): Promise<string | undefined> {
  return (await SURVEY.ask(context, [receiptKey(context.head, '~', 'survey')], '["lacks"]', first)) || undefined;
}

/** The text under a key, or '' for none. */
export function readText(context: Context, key: string): Promise<string> {
  return SURVEY.ask(context, [key], '["text"]', false);
}
