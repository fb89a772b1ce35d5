import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { createLimiter } from 'tallygate';
import { collectMetrics } from 'tallygate/opentelemetry';

class Reader extends MetricReader {
  protected async onShutdown(): Promise<void> {}
  protected async onForceFlush(): Promise<void> {}
}

async function main(): Promise<void> {
  const limiter = createLimiter({ clock: () => 0 });
  const reader = new Reader();
  collectMetrics(limiter, { meterProvider: new MeterProvider({ readers: [reader] }) });
  for (let call = 0; call < 3; call++) await limiter.consume({ name: 'api', limit: 1, window: '1m', key: 'ada' });

  const [{ metrics }] = (await reader.collect()).resourceMetrics.scopeMetrics;
  const points = metrics.find(({ descriptor }) => descriptor.name.includes('decisions'))?.dataPoints;
  const counts = points?.map(({ value, attributes }) => `${value} ${attributes.outcome}`);
  console.log(counts?.filter((count) => !count.startsWith('0')).join(', '));
}
main();
