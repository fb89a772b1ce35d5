/** Makes one decision across slots, and kills itself just before the call with the given number, or once that is answered. */
const { Cluster } = require('ioredis');
const { createLimiter } = require('tallygate');

const { port, keys, decision, call, when, reservationId } = JSON.parse(process.argv[2]);
const client = new Cluster([{ host: '127.0.0.1', port }]);
const limiter = createLimiter({ redis: client, timeout: '3s' });
const goods = limiter.counter({ name: 'goods', hold: '1h' });
const lines = keys.map((key) => ({ counter: goods, key, cost: 40 }));

const DECISIONS = {
  transfer: () => goods.transfer(keys[0], keys[1], 40),
  purchase: () => limiter.consume(lines),
  'keyed purchase': () => limiter.consume(lines, { idempotencyKey: 'order' }),
  settlement: () => limiter.settle(reservationId, 40),
  amendment: () => limiter.amend(reservationId, { costs: 40 }),
  cancellation: () => limiter.cancel(reservationId),
};

async function main() {
  await limiter.ready();
  await goods.read(keys);
  let sent = 0;
  const send = client.call.bind(client);
  const die = () => process.kill(process.pid, 'SIGKILL');
  client.call = (command, args) => {
    const isFatal = args.join().includes('"intent"') && ++sent === call;
    if (isFatal && when === 'before') die();
    return send(command, args).finally(() => isFatal && die());
  };
  await DECISIONS[decision]();
  await limiter.close();
  client.disconnect();
}

main();
