import { partitionTag, receiptKey, type Scripts } from '@tallygate/core';
import calculateSlot from 'cluster-key-slot';
import type { Context } from '../context.js';
import type { Errands } from '../errands.js';
import { Script } from '../script.js';
import type { Topology } from '../topology/topology.js';

/** Enough to land on every primary of any Cluster that is evenly split. */
const TAGS_TRIED: number = 2048;

export function scriptsOn({ client, head, url }: Context, errands: Errands, topology: Topology): Scripts {
  const keyOf = (tag: string): string => receiptKey(head, tag, '');
  return {
    url: () => url,
    headOf: (tag) => topology.headOf(topology.slotOf(tag)),
    servers() {
      if (!client.isCluster) return [['', keyOf('~')]];
      const tags = Array.from({ length: TAGS_TRIED }, (_, index) => partitionTag(index));
      return [...new Map(tags.map((tag) => [client.nodeOf(calculateSlot(tag)), keyOf(tag)]))].sort();
    },
    // They are short and rare, so they go as source, which no server can have forgotten.
    run: async (source, keys, argument) =>
      String(await errands.run(() => new Script(source).run(client, keys, [argument], true))),
  };
}
