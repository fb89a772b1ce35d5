/** Every supported client, behind one way to connect. Plain JavaScript, so that child processes can load it too. */
const { once } = require('node:events');

const host = '127.0.0.1';
const ignore = () => undefined;

function nodeRedis(name, module, { hasSentinel = true } = {}) {
  async function open(client) {
    await client.on('error', ignore).connect();
    return { client, close: () => (client.destroy ? client.destroy() : client.disconnect()) };
  }
  return {
    name,
    single: (port, options) => open(require(module).createClient({ socket: { host, port }, ...options })),
    cluster: (port, options) =>
      open(require(module).createCluster({ rootNodes: [{ socket: { host, port } }], ...options })),
    sentinel: hasSentinel
      ? (port, options) =>
          open(require(module).createSentinel({ name: 'main', sentinelRootNodes: [{ host, port }], ...options }))
      : undefined,
  };
}

function ioRedis(name, module) {
  async function open(client) {
    await once(client.on('error', ignore), 'ready');
    return { client, close: () => client.disconnect() };
  }
  return {
    name,
    single: (port, options) => open(new (require(module).default)({ host, port, ...options })),
    cluster: (port, options) => open(new (require(module).Cluster)([{ host, port }], options)),
    sentinel: (port, options) =>
      open(new (require(module).default)({ name: 'main', sentinels: [{ host, port }], ...options })),
  };
}

const CLIENTS = [
  nodeRedis('redis 4', 'redis4', { hasSentinel: false }),
  nodeRedis('redis 5', 'redis5'),
  nodeRedis('redis 6', 'redis'),
  ioRedis('ioredis 5', 'ioredis5'),
  ioRedis('ioredis 6', 'ioredis'),
  ioRedis('iovalkey', 'iovalkey'),
];

/** The keys are RESP's type bytes for strings and for numbers. */
const buffers = { commandOptions: { typeMapping: { 36: Buffer, 58: String } } };

/** Options of users' own that change keys or replies, on one server and on Cluster: [client, title, options]. */
const SETTINGS = [
  ['redis 5', 'Buffer replies', buffers],
  ['redis 5', 'RESP3', { RESP: 3 }],
  ['redis 6', 'Buffer replies', buffers],
  ['redis 6', 'RESP2', { RESP: 2 }],
  ['redis 6', 'a key prefix', { keyPrefix: 'app:' }],
  ...['ioredis 5', 'ioredis 6', 'iovalkey'].flatMap((name) => [
    [name, 'a key prefix', { keyPrefix: 'app:' }],
    [name, 'auto-pipelining and a key prefix', { enableAutoPipelining: true, keyPrefix: 'app:' }],
  ]),
];

const clientNamed = (name) => CLIENTS.find((each) => each.name === name);

/** The `redis` option for one server: its URL if `name` is "a URL", otherwise that client. */
async function connectTo(name, port, options) {
  return name === 'a URL'
    ? { client: `redis://${host}:${port}`, close: ignore }
    : clientNamed(name).single(port, options);
}

/** The ways to reach a Cluster. */
const CLUSTER_ENTRANCES = [...CLIENTS.map(({ name }) => name), 'a URL'];

module.exports = { CLIENTS, CLUSTER_ENTRANCES, SETTINGS, clientNamed, connectTo };
