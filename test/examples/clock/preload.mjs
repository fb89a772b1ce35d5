// Loaded before an app, so that time moves only when the test says so and the app itself needs no test hooks.
import { register } from 'node:module';
import { limiters } from './limiters.mjs';

let now = Number(process.env.TEST_NOW);
Date.now = () => now;

process.on('message', async (message) => {
  if (message === 'flush') await Promise.all(limiters.map((limiter) => limiter.flush()));
  else now += message;
  process.send(now);
});
process.on('disconnect', () => process.exit(1));
process.channel.unref();

register('./resolve.mjs', import.meta.url);
