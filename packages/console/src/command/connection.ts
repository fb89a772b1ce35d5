/** The command's own connections. Unlike the limiter's, they never reconnect: a person is waiting for the error. */

import { keyHead, messageOf, type RedisClient } from '@tallygate/core';
import { isCrossSlot, nodeSocket, PLAIN_HANDSHAKE, scatteredKeys, unavailable } from '@tallygate/redis';
import calculateSlot from 'cluster-key-slot';
import { createClient, createCluster } from 'redis';
import { misuse } from './command.js';
import { label, plural } from './format.js';
import { fieldsOf, guarded, isForbidden, type Server, serverOf, type Target } from './server.js';

const SLOTS: number = 16_384;

export interface Connection {
  readonly client: RedisClient;
  readonly servers: readonly Server[];
  readonly isCluster: boolean;
  /** A command may have the keys of one hash tag only. */
  readonly hasSlots: boolean;
  route(key: string, args: string[]): Promise<unknown>;
}

type Send = (args: string[]) => Promise<unknown>;

async function openCluster({ connection, timeoutMs }: Target): Promise<Connection> {
  const { username, password, socket } = connection;
  const cluster = createCluster({
    RESP: 2,
    rootNodes: [{ socket }],
    defaults: { username, password, socket: { reconnectStrategy: false, connectTimeout: timeoutMs } },
    nodeAddressMap: (address) => nodeSocket(connection, address),
    minimizeConnections: true,
  });
  // Every error also rejects the command that met it.
  cluster.on('error', () => undefined);
  await guarded('cannot read the layout of the Cluster', timeoutMs, cluster.connect());
  const owners = cluster.slots.map((shard) => shard?.master);
  const unserved = SLOTS - owners.filter(Boolean).length;
  if (unserved > 0) {
    throw unavailable(`the Cluster has ${plural(unserved, 'slot')} with no server: run redis-cli --cluster check`);
  }
  const servers = cluster.masters.map((master) =>
    serverOf(
      master.address,
      timeoutMs,
      async (args) => (await cluster.nodeClient(master)).sendCommand(args),
      (tag) => owners[calculateSlot(tag)] === master,
    ),
  );
  servers.sort((a, b) => a.address.localeCompare(b.address));
  return {
    client: cluster,
    servers,
    isCluster: true,
    hasSlots: true,
    route: (key, args) => cluster.sendCommand(key, false, args),
  };
}

/** Whether other addresses serve some of the slots. A host with one address may hide the layout, or give a private one. */
async function hasOtherNodes(target: Target, send: Send): Promise<boolean> {
  try {
    const ranges = (await send(['CLUSTER', 'SLOTS'])) as [first: number, last: number, primary: unknown[]][];
    const served = ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
    return served < SLOTS || new Set(ranges.map(([, , primary]) => String(primary.slice(0, 2)))).size > 1;
  } catch {
    const reads = await Promise.allSettled(scatteredKeys(keyHead(target.prefix)).map((key) => send(['GET', key])));
    return reads.some((read) => read.status === 'rejected' && /^MOVED /.test(messageOf(read.reason)));
  }
}

/** Some hosts enforce slots though they call themselves standalone. */
function enforcesSlots(target: Target, send: Send): Promise<boolean> {
  const keys = scatteredKeys(keyHead(target.prefix));
  return send(['EVAL', 'return 0', String(keys.length), ...keys]).then(() => false, isCrossSlot);
}

export async function connect(target: Target): Promise<Connection> {
  const { connection, timeoutMs } = target;
  const { host, port } = connection.socket;
  const address = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  const client = createClient({
    ...connection,
    ...PLAIN_HANDSHAKE,
    socket: { ...connection.socket, reconnectStrategy: false },
  });
  client.on('error', () => undefined);
  const send: Send = (args) => client.sendCommand(args);
  const connecting = <Result>(step: Promise<Result>): Promise<Result> =>
    guarded(`cannot connect to ${label(address)}`, timeoutMs, step);

  /** No ACL can forbid HELLO, but a host may lack it, and Twemproxy hangs up on any command without a key. */
  async function findMode(): Promise<string | undefined> {
    await client.connect();
    try {
      return fieldsOf((await send(['HELLO'])) as unknown[]).mode;
    } catch (error) {
      if (client.isOpen && !isForbidden(error)) throw error;
      if (client.isOpen) return undefined;
      await client.connect();
      await send(['PING']);
      return 'proxy';
    }
  }

  const mode = await connecting(findMode());
  if (mode === 'sentinel') {
    throw misuse(`${label(address)} is a Sentinel: give the primary, which SENTINEL get-master-addr-by-name names`);
  }
  if (mode !== 'standalone' && mode !== 'proxy' && (await connecting(hasOtherNodes(target, send)))) {
    client.destroy();
    return openCluster(target);
  }
  const hasSlots = mode !== 'standalone' || (await connecting(enforcesSlots(target, send)));
  const refuse: Send = () => Promise.reject('not allowed through this proxy: run the command on each of its backends');
  const servers = [serverOf(address, timeoutMs, mode === 'proxy' ? refuse : send, () => true)];
  return { client, servers, isCluster: false, hasSlots, route: (_key, args) => send(args) };
}
