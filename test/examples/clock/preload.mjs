// Loaded before an app, so that time moves only when the test says so and the app itself needs no test hooks.
import { register } from 'node:module';

let now = Number(process.env.TEST_NOW);
Date.now = () => now;

process.on('message', (ms) => {
  now += ms;
  process.send(now);
});
process.on('disconnect', () => process.exit(1));
process.channel.unref();

register('./resolve.mjs', import.meta.url);
