import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import calculateSlot from 'cluster-key-slot';
import { FaultProxy } from './proxy.js';
import { RedisServer } from './redis.js';

const SLOTS = 16384;

/** The bus listens 10,000 above the client port. Both are kept below the ports that the system hands out. */
function startNode(): Promise<RedisServer> {
  const args = ['--cluster-enabled', 'yes', '--cluster-require-full-coverage', 'no'];
  return RedisServer.start(args, async () => randomInt(12_000, 22_000));
}

async function isReady(server: RedisServer): Promise<boolean> {
  const info = await server.admin.cluster('INFO');
  return info.includes('cluster_state:ok') && info.includes(`cluster_slots_ok:${SLOTS}`);
}

async function until(failure: string, holds: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 20_000;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`${failure} in 20 s.`);
    await sleep(50);
  }
}

/** A real Redis Cluster on loopback, with the slots split evenly and in order. */
export class RedisCluster {
  readonly servers: RedisServer[];
  /** One for each server, if the Cluster was started with them. It tells clients to connect through these. */
  readonly proxies: FaultProxy[];
  readonly #replicas: RedisServer[] = [];

  private constructor(servers: RedisServer[], proxies: FaultProxy[]) {
    this.servers = servers;
    this.proxies = proxies;
  }

  static async start(shards: number = 3, { proxied = false } = {}): Promise<RedisCluster> {
    const nodes: RedisServer[] = [];
    const proxies: FaultProxy[] = [];
    try {
      while (nodes.length < shards) nodes.push(await startNode());
      for (const [index, server] of nodes.entries()) {
        const [first, next] = [index, index + 1].map((edge) => Math.floor((edge * SLOTS) / shards)) as [number, number];
        await server.admin.call('CLUSTER', 'ADDSLOTS', ...Array.from({ length: next - first }, (_, at) => first + at));
        await server.admin.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
        if (!proxied) continue;
        const proxy = await FaultProxy.start(server.port);
        proxies.push(proxy);
        await server.admin.config('SET', 'cluster-announce-port', proxy.port);
      }
      for (const [index, server] of nodes.entries()) {
        for (const peer of nodes.slice(0, index)) {
          await server.admin.call('CLUSTER', 'MEET', '127.0.0.1', peer.port);
        }
      }
      await until('The Cluster did not form', async () => (await Promise.all(nodes.map(isReady))).every(Boolean));
      return new RedisCluster(nodes, proxies);
    } catch (error) {
      await Promise.all([...nodes, ...proxies].map((each) => each.stop()));
      throw error;
    }
  }

  /** Adds a replica to a shard, and waits until it has the data and every primary knows its role. */
  async addReplica(shard: number): Promise<RedisServer> {
    const server = await startNode();
    this.#replicas.push(server);
    const primary = this.servers[shard] as RedisServer;
    await primary.admin.config('SET', 'repl-diskless-sync-delay', 0);
    for (const { admin } of this.servers) await admin.call('CLUSTER', 'MEET', '127.0.0.1', server.port);
    const id = await primary.admin.cluster('MYID');
    const isInPlace = async (): Promise<boolean> => {
      const views = await Promise.all(this.servers.map(({ admin }) => admin.cluster('NODES')));
      const linked = (await server.admin.info('replication')).includes('master_link_status:up');
      // A replica that takes over before it has heard of its primary's slots claims none.
      const knowsSlots = String(await server.admin.cluster('INFO')).includes('cluster_slots_assigned:16384');
      return linked && knowsSlots && views.every((nodes) => String(nodes).includes(`slave ${id}`));
    };
    await until('The replica did not meet its primary', async () =>
      String(await server.admin.cluster('NODES')).includes(id),
    );
    await server.admin.cluster('REPLICATE', id);
    await until('The replica did not join', isInPlace);
    return server;
  }

  /** A key that starts with `stem` and, until slots are moved, lives on that shard. */
  keyOn(shard: number, stem: string = 'k'): string {
    for (let index = 0; ; index++) {
      const key = `${stem}${index}`;
      if (Math.ceil(((calculateSlot(key) + 1) * this.servers.length) / SLOTS) - 1 === shard) return key;
    }
  }

  async stop(): Promise<void> {
    await Promise.all([...this.servers, ...this.#replicas, ...this.proxies].map((each) => each.stop()));
  }
}
