import { Registry } from 'prom-client';
import { createLimiter } from 'tallygate';
import { collectMetrics } from 'tallygate/prometheus';

async function main(): Promise<void> {
  const limiter = createLimiter({ clock: () => 0 });
  const registry = new Registry();
  collectMetrics(limiter, { registry });
  for (let call = 0; call < 3; call++) await limiter.consume({ name: 'api', limit: 1, window: '1m', key: 'ada' });

  const metric = await registry.getSingleMetric('tallygate_decisions_total')?.get();
  const counted = metric?.values.filter(({ value }) => value > 0);
  console.log(counted?.map(({ value, labels }) => `${value} ${labels.outcome}`).join(', '));
}
main();
