/** The questions that lua/survey.lua answers. They need no command beyond those of a decision. */
import { partitionsKey, receiptKey } from '@tallygate/core';
import type { Context } from '../context.js';
import { isCrossSlot } from '../failures.js';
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

const SURVEY: Script = new Script(SURVEY_SCRIPT);
/** Two equal backends pass for one server once in two billion starts. */
const WITNESSES: number = 32;

const randomName = ({ runtime }: Context): string => runtime.randomBytes(9).toString('hex');

/** Whether calls that are routed by these hash tags all reach one server. */
async function reachOneServer(context: Context, tagOf: () => string, calls: number = WITNESSES): Promise<boolean> {
  const scratchKey = (): string => receiptKey(context.head, tagOf(), randomName(context));
  const tally = scratchKey();
  const results = await Promise.allSettled(
    Array.from({ length: calls }, () => SURVEY.ask(context, [scratchKey(), tally], `["count",${calls}]`, false)),
  );
  const counts = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  // Two backends that answer are proof enough, though a third is down.
  if (new Set(counts).size < counts.length) return false;
  for (const result of results) if (result.status === 'rejected') throw result.reason;
  return true;
}

/** `gently` tries one call before the many, for a server that has been refusing them. */
export async function findKind(context: Context, gently: boolean): Promise<TopologyKind> {
  if (context.client.isCluster) return 'cluster';
  const anyTag = (): string => randomName(context);
  try {
    if (gently) await reachOneServer(context, anyTag, 1);
    if (await reachOneServer(context, anyTag)) return 'single';
    // A client that resends after a lost reply can make one server count twice, so it is asked again.
    const tag = randomName(context);
    const [single, byTag] = await Promise.all([reachOneServer(context, anyTag), reachOneServer(context, () => tag)]);
    return single ? 'single' : byTag ? 'proxy' : 'blind-proxy';
  } catch (error) {
    if (isCrossSlot(error)) return 'endpoint';
    throw error;
  }
}

/** A command that holds need and the server lacks or forbids. `first` loads the script for the other questions too. */
export async function findLacking(context: Context, first: boolean): Promise<string | undefined> {
  return (await SURVEY.ask(context, [receiptKey(context.head, '~', 'survey')], '["lacks"]', first)) || undefined;
}

/** What is recorded for the prefix. If nothing is, the limiter's own number is recorded now. */
export async function recordPartitions(context: Context): Promise<string | undefined> {
  const argument = `["partitions",${context.partitions ?? 0}]`;
  return (await SURVEY.ask(context, [partitionsKey(context.head)], argument, false)) || undefined;
}

/** The text under a key, or '' for none. */
export function readText(context: Context, key: string): Promise<string> {
  return SURVEY.ask(context, [key], '["text"]', false);
}
