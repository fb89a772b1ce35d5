/** One limiter on one client. */
import { serve } from '../remote.js';
import { type ClientName, openClient } from './clients.js';
import { type Load, nameKeys, type Sent, saturate } from './loads.js';
import { PEERS } from './peers.js';
import type { Decide, Subject } from './subject.js';
import { TALLYGATE } from './tallygate.js';

export type Use = keyof typeof TALLYGATE;
export type Peer = keyof typeof PEERS;

export interface RedisWorker {
  /** Starts a race on an empty server, by making its keys, which start with `stem`. */
  prepare(keys: number, stem: string): Promise<void>;
  saturate(load: Load): Promise<Sent>;
  /** The usage that the round should have stored and, if only the subject can read it, what it did. */
  usage(): Promise<{ charged: number; stored?: number }>;
}

const [name, client, url, topology] = process.argv.slice(2) as [Use | Peer, ClientName, string, string?];
const subject: Subject = await { ...TALLYGATE, ...PEERS }[name](await openClient(client, url, topology === 'cluster'));
const { charges = 1, seed, mostPerKey, used } = subject;

let round: { keys: number; decisions: number; seeded: number } = { keys: 0, decisions: 0, seeded: 0 };

/** Keys are used in turn, so they all fill up together, and a new generation of them takes over. */
const generationAt = (decisions: number): number => Math.floor(decisions / (round.keys * (mostPerKey ?? Infinity)));
const keyIn = (generation: number, key: string): string => (generation === 0 ? key : `${key}-${generation}`);

const decide: Decide = (key) => subject.decide(keyIn(generationAt(round.decisions++), key));

function forEachKey(use: Decide): Promise<Sent> {
  return saturate(use, { keys: round.keys, inFlight: 256, decisions: round.keys });
}

async function storedUsage(read: NonNullable<Subject['used']>): Promise<number> {
  let total = 0;
  for (let generation = 0; generation <= generationAt(round.decisions); generation++) {
    await forEachKey(async (key) => {
      const usage = await read(keyIn(generation, key));
      total += usage ?? 0;
    });
  }
  return total;
}

serve<RedisWorker>({
  async prepare(keys, stem) {
    nameKeys(stem);
    round = { keys, decisions: 0, seeded: 0 };
    if (seed) round.seeded = (await forEachKey(seed)).sent;
    await forEachKey(decide);
  },
  saturate: (load) => saturate(decide, load),
  async usage() {
    await subject.finish?.();
    return { charged: round.seeded + round.decisions * charges, stored: used && (await storedUsage(used)) };
  },
});
