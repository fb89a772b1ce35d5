/** Adapters for the clients that users bring. */

import { invalid, messageOf } from '@tallygate/core';
import calculateSlot from 'cluster-key-slot';
import { type ClientAdapter, scriptCommand } from './adapter.js';

interface NodeRedisOptions {
  legacyMode?: boolean;
  commandsQueueMaxLength?: number;
}

interface NodeRedis {
  sendCommand(...args: unknown[]): Promise<unknown>;
  isReady?: boolean;
  slots?: ({ master: { address: string; client?: NodeRedis } } | undefined)[];
  _keyPrefix?: string | Buffer;
  options?: NodeRedisOptions;
  _options?: { defaults?: NodeRedisOptions };
  v4: NodeRedis;
}

interface IoRedis {
  call(command: string, args: (string | number)[]): Promise<unknown>;
  pipeline(commands: unknown[][]): { exec(): Promise<[[error: unknown, reply: unknown]]> };
  options?: { enableAutoPipelining?: boolean };
  isCluster?: boolean;
  stream?: object;
  connectionPool?: { getInstanceByKey(address: string): IoRedis | undefined };
  refreshSlotsCache?(): void;
  slots?: (string[] | undefined)[];
}

function has(client: unknown, method: string): boolean {
  return typeof (client as Record<string, unknown> | undefined)?.[method] === 'function';
}

/**
 * Options that let one attempt through, where node-redis would make 17 and read the slots after each. A real signal
 * will not do: version 4 throws if one is aborted after its command was sent.
 */
function oneAttempt(): object {
  const signal = {
    aborted: false,
    addEventListener(): void {
      signal.aborted = true;
    },
    removeEventListener: (): void => undefined,
  };
  return { signal, abortSignal: signal };
}

/** node-redis reads the slots again only when it is told MOVED, so a node that does not serve the key is asked for it. */
function redirectorOf(client: NodeRedis, nodeOf: ClientAdapter['nodeOf']): (key: string) => void {
  const asked = new Set<string>();
  return (key) => {
    const owner = nodeOf(calculateSlot(key));
    const routes = Array.from(
      { length: 32 },
      (_, index) => [String(index), nodeOf(calculateSlot(String(index)))] as const,
    );
    const [route, node] = routes.find(([, address]) => address !== owner && !asked.has(address)) ?? [];
    if (node === undefined) return;
    const done = (): boolean => asked.delete(node);
    asked.add(node);
    client.sendCommand(route, false, ['GET', key], oneAttempt()).then(done, done);
  };
}

/** The limiter times its own calls. */
const UNTIMED: object = { timeout: undefined };

/** The routing of a node-redis Cluster costs as much as all the rest of a call, so it is kept for redirections. */
function sendToOwner(cluster: NodeRedis, key: string, args: string[]): Promise<unknown> {
  const owner = cluster.slots?.[calculateSlot(key)]?.master.client;
  if (!owner?.isReady) return cluster.sendCommand(key, false, args);
  return owner.sendCommand(args, UNTIMED).catch((error: unknown) => {
    if (/^(MOVED|ASK) /.test(messageOf(error))) return cluster.sendCommand(key, false, args);
    throw error;
  });
}

/** Half of a bounded queue is left for the app's own commands. A Cluster of version 4 shows the bound only on its nodes. */
function shareOfQueue(client: NodeRedis): number | undefined {
  const options = client.options ?? client._options?.defaults ?? client.slots?.[0]?.master.client?.options;
  return options?.commandsQueueMaxLength ? Math.ceil(options.commandsQueueMaxLength / 2) : undefined;
}

function nodeRedisAdapter(client: NodeRedis): ClientAdapter {
  const isCluster = has(client, 'nodeClient');
  const isSentinel = has(client, 'getSentinelNode');
  // `evalSha` would add the prefix, but in version 4 it goes to the wrong Cluster node.
  const prefix = String(client._keyPrefix ?? '');
  const nodeOf = (slot: number): string => client.slots?.[slot]?.master.address ?? '';
  const redirect = redirectorOf(client, nodeOf);
  return {
    isCluster,
    defersWrites: !isSentinel,
    get maxOpenCalls() {
      return shareOfQueue(client);
    },
    nodeOf,
    socketOf: isSentinel ? () => undefined : undefined,
    rediscover: isCluster ? (key) => redirect(prefix + key) : undefined,
    evaluate(command, script, keys, given) {
      const names = prefix ? keys.map((key) => prefix + key) : keys;
      const args = scriptCommand(command, script, names, given);
      if (isCluster) return sendToOwner(client, names[0] as string, args);
      return isSentinel ? client.sendCommand(false, args) : client.sendCommand(args);
    },
  };
}

/**
 * On Cluster, iovalkey picks a script's automatic pipeline by its SHA-1 and not its keys, and then rejects all that is in
 * a pipeline for two nodes, the app's own commands too.
 */
async function callAlone(client: IoRedis, command: string, args: (string | number)[]): Promise<unknown> {
  const [[error, reply]] = await client.pipeline([['call', command, args]]).exec();
  if (error) throw error;
  return reply;
}

function ioRedisAdapter(client: IoRedis): ClientAdapter {
  const isCluster = client.isCluster === true;
  const goesAlone = isCluster && client.options?.enableAutoPipelining;
  const nodeOf = (slot: number): string => client.slots?.[slot]?.[0] ?? '';
  return {
    isCluster,
    defersWrites: false,
    nodeOf,
    socketOf: (slot) => (isCluster ? client.connectionPool?.getInstanceByKey(nodeOf(slot as number)) : client)?.stream,
    rediscover: () => client.refreshSlotsCache?.(),
    // iovalkey prefixes and routes a command only if its name is in lower case.
    evaluate(command, script, keys, given) {
      const args = [script, keys.length, ...keys, ...given];
      return goesAlone ? callAlone(client, command, args) : client.call(command, args);
    },
  };
}

export function adapterFor(client: unknown): ClientAdapter {
  if (has(client, 'defineCommand') && has(client, 'call') && has(client, 'connect'))
    return ioRedisAdapter(client as IoRedis);
  if (has(client, 'evalSha') && has(client, 'sendCommand') && has(client, 'connect')) {
    const given = client as NodeRedis;
    // In version 4's legacy mode, the methods that return promises are set apart.
    return nodeRedisAdapter(given.options?.legacyMode && 'v4' in given ? given.v4 : given);
  }
  throw invalid(
    'redis',
    client,
    'is not valid: give a redis:// URL or a node-redis, ioredis or iovalkey client, or leave the option out to count in memory',
  );
}
