import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import { type Clock, EPOCH } from './clock';
import type { Random } from './random';
import { ensure } from './violation';

// The one that Cluster clients use.
const slotOf = require(require.resolve('cluster-key-slot', { paths: [join(__dirname, '../../../packages/redis')] }));

const PRELUDE = readFileSync(join(__dirname, 'prelude.lua'), 'utf8');
const SLOTS = 16_384;
const MAX_SKEW_MS = 25;

export interface Layout {
  readonly name: string;
  /** More than one makes it a Cluster. */
  readonly nodes: number;
  /** It refuses a script whose keys span slots. */
  readonly hasSlots: boolean;
  readonly partitions?: number;
}

export const CLUSTER: Layout = { name: 'a Cluster', nodes: 3, hasSlots: true };

export const LAYOUTS: Record<string, Layout[]> = {
  'in one slot': [
    { name: 'one Redis', nodes: 1, hasSlots: false },
    { ...CLUSTER, name: 'a Cluster with 1 partition', partitions: 1 },
  ],
  'across slots': [
    CLUSTER,
    { ...CLUSTER, name: 'a Cluster with 8 partitions', partitions: 8 },
    CLUSTER,
    { name: 'one endpoint with slots', nodes: 1, hasSlots: true },
  ],
};

export interface Command {
  readonly name: 'eval' | 'evalsha';
  /** The source, or its SHA-1. */
  readonly script: string;
  readonly keys: string[];
  readonly args: string[];
}

/** The SHA-1 of each script as a limiter knows it, and as the server does with the prelude. */
const loaded = new WeakMap<Redis, Map<string, string>>();

/** A primary with a clock and troubles of its own. Its data is a database of the real server. */
export class Node {
  readonly address: string;
  /** What arrives sooner waits. */
  stalledUntil = 0;
  refusal: { code: 'READONLY' | 'OOM'; until: number } | undefined;
  readonly scripts = new Set<string>();
  readonly #redis: Redis;
  readonly #clock: Clock;
  readonly #database: number;
  readonly #skewMs: number;

  constructor(redis: Redis, clock: Clock, database: number, skewMs: number) {
    this.address = `node${database}`;
    this.#redis = redis;
    this.#clock = clock;
    this.#database = database;
    this.#skewMs = skewMs;
  }

  /** Gives the reply, which may be an error. */
  async run({ name, script, keys, args }: Command) {
    const sha = name === 'eval' ? await this.#load(script) : script;
    if (!this.scripts.has(sha)) return new Error('NOSCRIPT No matching script. Please use EVAL.');
    const { now } = this.#clock;
    const refusal = this.refusal && now < this.refusal.until && this.refusal.code;
    const facts = JSON.stringify([this.#database, Math.floor(EPOCH + now + this.#skewMs), refusal || false]);
    return this.#redis
      .evalsha(loaded.get(this.#redis).get(sha), keys.length, ...keys, ...args, facts)
      .catch((error) => {
        ensure(refusal && error.message.includes(refusal), `a script failed: ${error.message}`);
        return error;
      });
  }

  /** The keys that would be left once every TTL had passed. */
  lastingKeys() {
    const script = `
      redis.call('SELECT', ARGV[1])
      local lasting = {}
      for _, key in ipairs(redis.call('KEYS', 'tg:*')) do
        if redis.call('PTTL', key) == -1 then table.insert(lasting, key) end
      end
      return lasting`;
    return this.#redis.eval(script, 0, this.#database) as Promise<string[]>;
  }

  async #load(source: string) {
    const sha = createHash('sha1').update(source).digest('hex');
    const known = loaded.get(this.#redis) ?? new Map();
    loaded.set(this.#redis, known);
    if (!known.has(sha)) known.set(sha, await this.#redis.script('LOAD', `${PRELUDE}\n${source}`));
    this.scripts.add(sha);
    return sha;
  }
}

/** Redis as the limiters see it. */
export class Store {
  readonly layout: Layout;
  readonly nodes: Node[];
  readonly #clock: Clock;

  constructor(redis: Redis, clock: Clock, random: Random, layout: Layout) {
    this.layout = layout;
    this.#clock = clock;
    this.nodes = Array.from(
      { length: layout.nodes },
      (_, database) => new Node(redis, clock, database, random.between(-MAX_SKEW_MS, MAX_SKEW_MS)),
    );
  }

  nodeOfSlot(slot: number) {
    return this.nodes[Math.floor((slot * this.nodes.length) / SLOTS)];
  }

  nodeOf({ keys }: Command) {
    return this.nodeOfSlot(slotOf(keys[0]));
  }

  async run(command: Command) {
    if (!this.layout.hasSlots || new Set(command.keys.map((key) => slotOf(key))).size === 1)
      return this.nodeOf(command).run(command);
    // Only so can a limiter find out what is behind one address.
    ensure(this.nodes.length === 1, `a Cluster is sent keys of several slots: ${command.keys.join(' ')}`);
    return new Error("CROSSSLOT Keys in request don't hash to the same slot");
  }

  lastingKeys() {
    return new Promise<string[]>((resolve) =>
      this.#clock.after(0, async () =>
        resolve((await Promise.all(this.nodes.map((node) => node.lastingKeys()))).flat().sort()),
      ),
    );
  }
}
