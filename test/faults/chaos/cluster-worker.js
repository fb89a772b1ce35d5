/** One app process of the Cluster chaos test. It writes each order down before it places it, since it may be killed. */
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { createLimiter } = require('tallygate');
const { clientNamed } = require('../../support/clients');
const { randomFrom } = require('./random');
const { OPENING, PRICE, shopOf } = require('./shop');

const { clientName, port, seed, timeout, startedAt, isDoomed } = JSON.parse(process.argv[2]);
const BURST = 1500;
const random = randomFrom(seed);
const tell = (message) => new Promise((resolve) => process.send(message, resolve));

/** Two different keys of a counter. */
function keysOf(name) {
  const keys = Object.keys(OPENING[name]);
  return [0, 1].map(() => keys.splice(random(keys.length), 1)[0]);
}

function purchase(kind, name, count) {
  const items = keysOf(name)
    .slice(0, count)
    .map((key) => [name, key, 1 + random(3)]);
  const price = PRICE * items.reduce((sum, [, , quantity]) => sum + quantity, 0);
  const [buyer] = keysOf('wallets');
  return { kind, takes: [['wallets', buyer, price], ['spending', buyer, price], ...items] };
}

function transfer() {
  const [[from, to], amount] = [keysOf('points'), 1 + random(15)];
  return {
    kind: 'transfer',
    takes: [
      ['points', from, amount],
      ['points', to, -amount],
    ],
  };
}

const ORDERS = [
  () => purchase('sale', 'stock', 1),
  () => purchase('sale', 'stock', 2),
  () => purchase('sale', 'hot', 1),
  () => purchase('cart', 'stock', 2),
  () => purchase('abandoned', 'stock', 2),
  transfer,
];

async function main() {
  const { client } = await clientNamed(clientName).cluster(port);
  const limiter = createLimiter({ redis: client, timeout }).on('warning', () => undefined);
  limiter.on('threshold', ({ key, mark }) => tell({ mark: `${key} ${mark}` }));
  const { place } = shopOf(limiter, startedAt);
  let [orders, isOpen] = [0, true];

  async function run(order, isKeyed) {
    const id = `${seed}-${orders++}`;
    if (isKeyed) await tell({ id, order: Object.assign(order, { idempotencyKey: id }), state: 'unanswered' });
    await tell({ id, order, state: await place(order) });
  }

  // Only an idempotency key can finish what a dead process began, or find a cart again.
  async function shopper(nextOrder) {
    while (isOpen) {
      const order = nextOrder();
      await run(order, isDoomed || order.kind === 'cart' || random(2) === 0);
      await sleep(random(10));
    }
  }

  async function bargainHunter() {
    while (isOpen && !isDoomed) {
      await run({ kind: 'sale', takes: [['flash', 'deal', 1 + random(3)]] });
      await sleep(random(10));
    }
  }

  await tell('ready');
  await once(process, 'message');
  // A shopper keeps to one kind of order, so that a fault finds each kind under way.
  const lanes = ORDERS.flatMap((nextOrder) => [shopper(nextOrder), bargainHunter()]);
  while ((await once(process, 'message'))[0] === 'burst') {
    lanes.push(...Array.from({ length: BURST }, () => run(purchase('sale', 'stock', 1))));
  }
  isOpen = false;
  await Promise.all(lanes);
  // What the faults left unfinished is tried again within a quarter of a second, which closing would cut short.
  await sleep(1500);
  await limiter.close();
  await tell('done');
}

process.on('disconnect', () => process.exit());
main();
