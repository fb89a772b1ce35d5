// One of several processes that race on one Redis. It says when it is connected, then does each task that it is sent.
const { createLimiter } = require('tallygate');

const [redis, now] = process.argv.slice(2);
const limiter = createLimiter({ redis, timeout: '20s', clock: () => Number(now) });

const tasks = {
  consume: async (limit) => (await limiter.consume(limit)).allowed,
  buy: async (options) => (await limiter.counter(options).add('sku', -1)).ok,
  order: async (limit) => !(await limiter.consume(limit, { idempotencyKey: 'order' })).replayed,
  settle: async (id) => (await limiter.settle(id, 7)).status === 'settled',
};

process.on('message', async ({ task, argument, lanes, attempts }) => {
  let won = 0;
  const lane = async () => {
    for (let attempt = 0; attempt < attempts; attempt++) if (await tasks[task](argument)) won++;
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  process.send(won);
});
process.on('disconnect', () => limiter.close());
limiter.ready().then(() => process.send('ready'));
