import {
  createLimiter,
  type Decision,
  type Limit,
  type Limiter,
  type LimiterEvents,
  type LimiterOptions,
  TallygateError,
} from 'tallygate';

// To write declarations for these, the compiler must be able to name every type that it infers.
export const partsOf = (limit: Limit, options: LimiterOptions, decision: Decision, limiter: Limiter) => [
  { ...limit },
  { ...options },
  { ...decision },
  { ...limiter },
];
export const eventOf = (events: LimiterEvents) => [events.call[0], events.counter[0], events.warning[0]];

async function main(): Promise<void> {
  const limiter = createLimiter({ clock: () => 0 });
  const limit: Limit = { name: 'api', limit: 1, window: '1m', key: ['ada', 7] };
  const stock = limiter.counter({ name: 'stock', upper: 10 });
  const heard: boolean[] = [];
  limiter.on('decision', ({ allowed }) => heard.push(allowed));

  await stock.set('widget', 5);
  await limiter.consume([limit, { counter: stock, key: 'widget', cost: 2 }]);
  const { retryAfterMs }: Decision = await limiter.consume(limit);
  // @ts-expect-error
  const error: unknown = await limiter.consume({ ...limit, algorithm: 'leaky' }).catch((thrown) => thrown);
  console.log(...heard, retryAfterMs, await stock.get('widget'), error instanceof TallygateError && error.code);
}
main();
