// Prints how much heap 100,000 keys take, and how much is left once they have expired. The limiter is never closed.
const { setTimeout: sleep } = require('node:timers/promises');
const { createLimiter } = require('tallygate');

function heapBytes() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

async function main() {
  let now = 0;
  const limiter = createLimiter({ clock: () => now });
  const consume = (key) => limiter.consume({ name: 'api', limit: 5, window: '1m', algorithm: process.argv[2], key });
  const empty = heapBytes();
  for (let index = 0; index < 100_000; index++) await consume(`user${index}`);
  const fullBytes = heapBytes() - empty;
  now += 60_000;
  for (let waits = 0; waits < 50 && heapBytes() - empty >= 1e6; waits++) await sleep(200);
  console.log(JSON.stringify({ fullBytes, leftBytes: heapBytes() - empty }));
  // Keeps the limiter alive until here, so that what was freed was its keys.
  await consume('last');
}

main();
