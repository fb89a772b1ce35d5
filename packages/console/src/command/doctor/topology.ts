import { TallygateError } from '@tallygate/core';
import { type TopologyKind, topologyOf } from '@tallygate/redis';
import type { Database } from '../database.js';
import { guarded } from '../server.js';
import { type Finding, fail, ok, warn } from './finding.js';

/** What to call each topology, and what there is to say of it. */
export const TOPOLOGIES: Readonly<Record<TopologyKind, { title: string; finding?: Finding }>> = {
  single: { title: 'Server' },
  cluster: { title: 'Cluster' },
  endpoint: {
    title: 'Endpoint',
    finding: ok('one address that enforces Cluster slots, so a call carries the keys of one slot'),
  },
  proxy: {
    title: 'Proxy',
    finding: warn(
      'a proxy that routes by hash tag, so a call carries the keys of one tag',
      'Keep its list of backends fixed, with auto_eject_hosts off: a key that moves starts again from nothing.',
    ),
  },
  'blind-proxy': {
    title: 'Proxy',
    finding: fail(
      'a proxy that ignores hash tags, which the limiter refuses',
      'Set hash_tag: "{}" in Twemproxy or enable_hashtagging in Envoy, or connect to one Redis.',
    ),
  },
};

/** Asks as the limiter does. That takes a write, and if the server refuses it, the script check says so. */
export async function findTopology({ client, target }: Database): Promise<TopologyKind | undefined> {
  try {
    return await guarded('the survey failed', target.timeoutMs, topologyOf(client, target.prefix));
  } catch (error) {
    if (error instanceof TallygateError) return undefined;
    throw error;
  }
}
