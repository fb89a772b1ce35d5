import { closedError, messageOf, type Runtime } from '@tallygate/core';
import calculateSlot from 'cluster-key-slot';
import { type ClientAdapter, type Slot, scriptCommand } from './adapter.js';
import { Connection } from './connection.js';
import { type ConnectionOptions, nodeSocket } from './url.js';

type SlotRange = readonly [first: number, last: number, primary: readonly [host: string | null, port: number]];

const REDIRECTION: RegExp = /^(MOVED|ASK) (\d+) (\S*:\d+)$/;
/** Nodes disagree for a moment after a slot moves. The call is then sent again after a pause, as any that fails. */
const MAX_REDIRECTIONS: number = 4;
/** Stands for the URL's own address among those of the nodes. */
const ENTRANCE: string = '';

/**
 * The client that the limiter makes of a URL. It keeps to that address until it is redirected, and is a Cluster client
 * from then on: an endpoint may list nodes that only it can reach. The Cluster client of node-redis will not do, since
 * it keeps the process alive, and cannot replace one silent connection.
 */
export class UrlClient implements ClientAdapter {
  readonly defersWrites: boolean = true;
  isCluster: boolean = false;
  readonly #options: ConnectionOptions;
  readonly #runtime: Runtime;
  readonly #entrance: Connection;
  /** By address. Each is opened for its first call. */
  readonly #nodes: Map<string, Connection> = new Map();
  readonly #owners: Map<Slot, string> = new Map();
  /** The nodes that have been asked for the layout, and have yet to answer. */
  readonly #asked: Set<string> = new Set();
  #rediscoveries: number = 0;
  #isClosed: boolean = false;

  constructor(options: ConnectionOptions, runtime: Runtime) {
    this.#options = options;
    this.#runtime = runtime;
    this.#entrance = new Connection(options, runtime);
  }

  nodeOf(slot: Slot): string {
    return this.#owners.get(slot) ?? ENTRANCE;
  }

  evaluate(command: 'evalsha' | 'eval', script: string, keys: string[], given: readonly string[]): Promise<unknown> {
    const args = scriptCommand(command, script, keys, given);
    const node = this.isCluster ? this.#at(this.nodeOf(calculateSlot(keys[0] as string))) : this.#entrance;
    return node.send(args).catch((error: unknown) => this.#follow(error, args, 1));
  }

  async findNodes(keys: readonly string[]): Promise<void> {
    const reads = await Promise.allSettled(keys.map((key) => this.#entrance.send(['GET', key])));
    if (reads.some((read) => read.status === 'rejected' && REDIRECTION.test(messageOf(read.reason))))
      await this.#readLayout(ENTRANCE);
  }

  /** The other nodes take turns, since any of them may be down too. */
  rediscover(key: string): void {
    if (!this.isCluster) return;
    const addresses = new Set(this.#owners.values()).add(ENTRANCE);
    addresses.delete(this.nodeOf(calculateSlot(key)));
    this.#readLayout([...addresses][this.#rediscoveries++ % addresses.size] ?? ENTRANCE);
  }

  connectionError(slot?: Slot): unknown {
    return this.#serving(slot)?.error;
  }

  reconnect(slot: Slot): void {
    this.#serving(slot)?.replace();
    // Once every node has changed its address, only the URL leads to them.
    if (this.#asked.has(ENTRANCE)) this.#entrance.replace();
  }

  close(): void {
    this.#isClosed = true;
    for (const node of [this.#entrance, ...this.#nodes.values()]) node.close();
  }

  #serving(slot: Slot | undefined): Connection | undefined {
    if (!this.isCluster) return this.#entrance;
    return slot === undefined ? undefined : this.#nodes.get(this.nodeOf(slot));
  }

  #at(address: string): Connection {
    if (this.#isClosed) throw closedError();
    let node = address === ENTRANCE ? this.#entrance : this.#nodes.get(address);
    if (!node) {
      node = new Connection({ ...this.#options, socket: nodeSocket(this.#options, address) }, this.#runtime);
      this.#nodes.set(address, node);
    }
    return node;
  }

  #follow(error: unknown, args: string[], redirections: number): Promise<unknown> {
    const [, kind, slot, address] = REDIRECTION.exec(messageOf(error)) ?? [];
    if (address === undefined || redirections > MAX_REDIRECTIONS) throw error;
    const node = this.#at(address);
    if (kind === 'ASK') node.send(['ASKING']).catch(() => undefined);
    else if (this.nodeOf(Number(slot)) !== address) {
      this.isCluster = true;
      this.#owners.set(Number(slot), address);
      this.#readLayout(address);
    }
    return node.send(args).catch((next: unknown) => this.#follow(next, args, redirections + 1));
  }

  async #readLayout(address: string): Promise<void> {
    if (this.#asked.has(address)) return;
    this.#asked.add(address);
    try {
      this.#learn((await this.#at(address).send(['CLUSTER', 'SLOTS'])) as SlotRange[]);
    } catch {
      // Redirections still lead each call to its node.
    }
    this.#asked.delete(address);
  }

  #learn(ranges: readonly SlotRange[]): void {
    this.isCluster = true;
    for (const [first, last, [host, port]] of ranges) {
      const address = `${host ?? ''}:${port}`;
      for (let slot = first; slot <= last; slot++) this.#owners.set(slot, address);
    }
    const inUse = new Set(this.#owners.values());
    for (const [address, node] of this.#nodes) {
      if (inUse.has(address)) continue;
      node.close();
      this.#nodes.delete(address);
    }
  }
}
